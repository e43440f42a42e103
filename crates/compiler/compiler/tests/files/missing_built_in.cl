// log: error: the built-in function `sqrt`, used in `k`, is not supported
__attribute__((overloadable)) int sqrt(int, int);
kernel void k(global int *out) { *out = sqrt(1, 2); }
