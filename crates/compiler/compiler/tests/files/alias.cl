// A call through an alias reaches the function that it names.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// ir: store i32 1,
int one(void) { return 1; }
int other_name(void) __attribute__((alias("one")));
kernel void k(global int *out) { *out = other_name(); }
