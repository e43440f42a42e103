// ir: define internal
#define LEVEL(name, inner)                                                                         \
  uint name(uint x) { return inner(inner(inner(inner(inner(inner(inner(inner(x)))))))); }
uint a(uint x) { return x * x + 1; }
LEVEL(b, a) LEVEL(c, b) LEVEL(d, c) LEVEL(e, d) LEVEL(f, e) LEVEL(g, f)
kernel void k(global uint *out) { *out = g(*out); }
