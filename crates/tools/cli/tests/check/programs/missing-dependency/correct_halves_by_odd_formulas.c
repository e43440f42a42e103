// A program in which `sluice check` must find no mistake. Two unordered launches write the two
// halves of a buffer. The checker derives formulas for a kernel's addresses, but they can express
// the limit of neither loop here.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `build` returns the kernel named `run`.
//
// For the test runner: `unchecked` is what the checker must say that it could not check; `only on`
// names the one driver to test.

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
