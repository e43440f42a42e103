// ir: fmul float
// not ir: fdiv
kernel void k(global float *x) { *x = pow(*x, 2) + pown(*x, 3); }
