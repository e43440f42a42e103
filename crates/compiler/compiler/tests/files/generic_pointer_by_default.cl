// log: <source>:4:38: warning: this needs `-cl-std=CL2.0` or later
// ir: store i32 9,
void put(int *to) { *to = 9; }
kernel void k(global int *out) { put(out); }

// With no `-cl-std`, a program that needs generic pointers builds, with a warning.
// This is a compiler test: the build log must hold each `log:` text, and the LLVM IR must hold each
// `ir:` text.
