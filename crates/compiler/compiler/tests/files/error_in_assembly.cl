// log: error: invalid output constraint '=y' in asm
kernel void k(global int *out) { asm("mov.u32 %0, 1;" : "=y"(*out)); }
