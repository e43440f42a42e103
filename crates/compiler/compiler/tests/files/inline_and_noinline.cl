// `inline` functions need no external definition, and are inlined in spite of `noinline`.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// ir: store i32 6,
inline __attribute__((noinline)) int declared_first(int x);
inline int declared_first(int x) { return x + 1; }
inline __attribute__((noinline)) int twice(int x) { return declared_first(x) * 2; }
kernel void run(global int *out) { *out = twice(2); }
