// `pow` and `pown` with an exponent of 2 or 3 become multiplications.
// This is a compiler test: the LLVM IR must hold each `ir:` text, and no `not ir:` text.

// ir: fmul float
// not ir: fdiv
kernel void k(global float *x) { *x = pow(*x, 2) + pown(*x, 3); }
