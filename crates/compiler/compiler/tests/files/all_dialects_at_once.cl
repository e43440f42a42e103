// One program may mix generic pointers, GNU keywords, inline assembly that is never called, and
// OpenCL C 2.0's keywords as names.
// This is a compiler test: the build log must hold each `log:` text, and the LLVM IR must hold each
// `ir:` text.

// log: warning: this needs `-cl-std=CL2.0` or later
// ir: store i32 7,
void put(int *to, int pipe) { *to = pipe; }
void unused(void) { asm volatile("membar.gl;"); }
kernel void k(global int *out) {
  typeof(*out + 0) generic = 7;
  put(out, generic);
}
