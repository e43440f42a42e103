// Inline assembly is PTX, so a build for the CPU refuses it.
// This is a compiler test: the build log must hold each `log:` text.

// log: error: `k` has inline assembly, which only a GPU can run
kernel void k(global int *out) { __asm__ volatile("membar.gl;"); }
