// Helpers, called kernels and a program's own `memcpy` are all inlined.
// This is a compiler test: the LLVM IR must hold each `ir:` text, and no `not ir:` text.

// not ir: define internal
// ir: store i32 12,
inline int plain(int x) { return x + 1; }
__attribute__((noinline)) int stubborn(int x) { return plain(x) * 2; }
int memcpy(int x) { return stubborn(x); }
kernel void inner(global int *out) { *out = memcpy(5); }
kernel void outer(global int *out) { inner(out + 1); }
