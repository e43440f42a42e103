// A faulty program, to test `sluice check`. Nothing orders a read after the kernel that makes a
// histogram. The read takes every bin, so it does not matter which ones the data picks.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `READ` and `LAUNCH` enqueue without blocking, and their last two
// arguments are an event to wait for and one to return. `build` returns the kernel named `run`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `only on` names the one driver to test.

// error[missing-dependency]: the same bytes of `bins`
// only on: sluice
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build(SOURCE(kernel void run(global int *bins, global uchar *data) {
                             atomic_inc(bins + data[get_global_id(0)]);
                           }),
                           "");
  static int counts[256];
  cl_mem bins = new_buffer(sizeof counts), data = new_buffer(64);
  ARG(kernel, 0, bins), ARG(kernel, 1, data);
  LAUNCH(queue, kernel, 64, NULL, NULL);
  READ(other, bins, counts, sizeof counts, NULL, NULL);
  // ^ the read is enqueued here
  return done();
}
