// A faulty program, to test `sluice check`. Two unordered launches write parts of a buffer that
// overlap by one element.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `build` returns the kernel named `run`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: two launches of kernel `run`, which touch the same bytes of `a`
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build(SOURCE(kernel void run(global int *a, int first) {
                             if (get_global_id(0) <= 50)
                               a[first + get_global_id(0)] = 1;
                           }),
                           "");
  cl_mem buffer = new_buffer(1024);
  ARG(kernel, 0, buffer);
  for (int first = 0; first < 100; first += 50) {
    ARG(kernel, 1, first);
    LAUNCH(first ? queue : other, kernel, 64, NULL, NULL);
    // ^ writes bytes 200 to 203
  }
  return done();
}
