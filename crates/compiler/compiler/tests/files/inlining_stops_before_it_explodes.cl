// Functions whose inlining would grow the code exponentially stay as calls.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// ir: define internal
#define LEVEL(name, inner)                                                                         \
  uint name(uint x) { return inner(inner(inner(inner(inner(inner(inner(inner(x)))))))); }
uint a(uint x) { return x * x + 1; }
LEVEL(b, a) LEVEL(c, b) LEVEL(d, c) LEVEL(e, d) LEVEL(f, e) LEVEL(g, f)
kernel void k(global uint *out) { *out = g(*out); }
