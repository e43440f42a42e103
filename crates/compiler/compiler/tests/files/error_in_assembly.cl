// A bad constraint in inline assembly is reported as such.
// This is a compiler test: the build log must hold each `log:` text.

// log: error: invalid output constraint '=y' in asm
kernel void k(global int *out) { asm("mov.u32 %0, 1;" : "=y"(*out)); }
