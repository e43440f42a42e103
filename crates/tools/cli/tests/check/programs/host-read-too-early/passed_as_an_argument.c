// A faulty program, to test `sluice check`. It passes the target of a non-blocking read to
// `clSetKernelArg` too early.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `build` returns the kernel named `run`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: is read
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build("kernel void run(int count) {}", "");
  int count;
  READ(queue, new_buffer(4), &count, 4, NULL, NULL);
  ARG(kernel, 0, count);
  // ^ read here
  return done();
}
