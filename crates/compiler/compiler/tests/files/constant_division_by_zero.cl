// Dividing by a constant 0 gives some value, and the optimiser must keep the code after it.
// This is a compiler test: the LLVM IR must hold each `ir:` text, and no `not ir:` text.

// options: -w
// ir: store i32 99,
// not ir: unreachable
kernel void run(global int *out) {
  if (7 / 0 > out[0])
    out[1] = 1;
  if (7 % 0)
    out[2] = 2;
  if (((int2)(1, 8) / (int2)(0, 2)).x)
    out[3] = 3;
  int least = INT_MIN;
  if (least / -1 > out[0])
    out[5] = 5;
  out[4] = 99;
}
