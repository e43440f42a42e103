// An operand of inline assembly that is too wide for its register is an error, and not a crash.
// This is a compiler test: the build log must hold each `log:` text.

// log: <source>:8:53: error: an operand of type 'float2'
// log: does not fit the 32-bit register of constraint '=f'
// log: error: an operand of type 'double' does not fit the 32-bit register of constraint 'f'
kernel void k(global float2 *x, double d) {
  asm("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=f"(*x) : "f"(d));
}
