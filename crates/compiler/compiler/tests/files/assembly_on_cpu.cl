// log: error: `k` has inline assembly, which only a GPU can run
kernel void k(global int *out) { __asm__ volatile("membar.gl;"); }
