// Neither loop has a limit that the formulas can express.
// unchecked: not known which bytes
// only on: sluice
#include "common.h"

static const char *source = "kernel void run(global int *data, int from, int count) {"
                            "  global int *next = data + from;"
                            "  for (int left = count; left--;) *next++ = left;"
                            "  for (int step = count / 2; step; step >>= 1) data[from + step]++;"
                            "}";

int main(void) {
  start();
  cl_kernel kernel = build(source, "");
  cl_mem data = new_buffer(128 * sizeof(int));
  for (int from = 0, count = 64; from < 128; from += count) {
    ARG(kernel, 0, data), ARG(kernel, 1, from), ARG(kernel, 2, count);
    LAUNCH(from ? queue : other, kernel, 1, NULL, NULL);
  }
  return done();
}
