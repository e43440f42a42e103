// `asm` and `typeof` are not keywords of OpenCL C, so they can name variables.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// ir: store i32 5,
kernel void k(global int *out) {
  int asm = 2, typeof = 3;
  *out = asm + typeof;
}
