// The least integer divided by -1 gives some value, and the optimiser must keep the code after it.
// This is a compiler test: the LLVM IR must hold each `ir:` text, and no `not ir:` text.

// ir: store i32 99,
// not ir: unreachable
// not ir: poison
int quotient(int a, int b) { return a / b; }
long rest(long a, long b) { return a % b; }
kernel void run(global int *out) {
  int least = INT_MIN;
  if (quotient(least, -1) > out[0])
    out[1] = 1;
  if (rest(LONG_MIN, -1) > out[0])
    out[2] = 2;
  if (least % -1 > out[0])
    out[3] = 3;
  if (((int2)least / (int2)(-1, 1)).x > out[0])
    out[5] = 5;
  out[4] = 99;
}
