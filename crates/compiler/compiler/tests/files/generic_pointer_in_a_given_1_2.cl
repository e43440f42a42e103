// A program that asks for OpenCL C 1.2 gets no generic pointers.
// This is a compiler test: the build log must hold each `log:` text.

// options: -cl-std=CL1.2
// log: error: passing '__global int *__private' to parameter of type '__private int *'
void put(int *to) { *to = 9; }
kernel void k(global int *out) { put(out); }
