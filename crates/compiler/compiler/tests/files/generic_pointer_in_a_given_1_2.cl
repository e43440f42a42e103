// options: -cl-std=CL1.2
// log: error: passing '__global int *__private' to parameter of type '__private int *'
void put(int *to) { *to = 9; }
kernel void k(global int *out) { put(out); }
