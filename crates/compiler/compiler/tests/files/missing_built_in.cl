// An overload that is declared but is not in the library is a build error that names it.
// This is a compiler test: the build log must hold each `log:` text.

// log: error: the built-in function `sqrt`, used in `k`, is not supported
__attribute__((overloadable)) int sqrt(int, int);
kernel void k(global int *out) { *out = sqrt(1, 2); }
