// log: <source>:4:38: warning: this needs `-cl-std=CL2.0` or later
// ir: store i32 9,
void put(int *to) { *to = 9; }
kernel void k(global int *out) { put(out); }
