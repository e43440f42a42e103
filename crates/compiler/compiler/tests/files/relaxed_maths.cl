// With relaxed maths, `sin` and `cos` have no slow path for huge angles. The built-in functions on
// that path have `huge_angle` in their names. This is a compiler test: the LLVM IR must hold no
// `not ir:` text.

// options: -cl-fast-relaxed-math
// not ir: huge_angle
kernel void k(global float4 *x) { *x = sin(*x) + cos(x->y); }
