// `long long` has 128 bits, and its remainder and conversion must be expanded inline.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// Kernels are linked with no run-time library that could supply these operations.
// ir: urem i128
kernel void k(global ulong *out, global float *ratio) {
  out[0] = (unsigned long long)out[1] * out[2] % 1000000007ULL;
  *ratio = (long long)out[1] * out[2];
}
