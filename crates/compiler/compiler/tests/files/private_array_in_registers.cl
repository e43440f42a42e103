// Loops with constant bounds are unrolled, so that a private array becomes registers.
// This is a compiler test: the LLVM IR must hold no `not ir:` text.

// not ir: alloca
kernel void k(global float *out, int n) {
  float sums[4][4] = {0};
  for (int step = 0; step < n; step++)
    for (int i = 0; i < 4; i++)
      for (int j = 0; j < 4; j++)
        sums[i][j] += out[step + i] * out[step + j];
  for (int i = 0; i < 16; i++)
    out[i] = sums[i / 4][i % 4];
}
