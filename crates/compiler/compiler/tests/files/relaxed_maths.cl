// options: -cl-fast-relaxed-math
// not ir: huge_angle
kernel void k(global float4 *x) { *x = sin(*x) + cos(x->y); }
