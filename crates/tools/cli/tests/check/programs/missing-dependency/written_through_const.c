// A faulty program, to test `sluice check`. A kernel casts away `const` and writes a buffer, which
// another queue reads in no order.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success. `build` returns the kernel named
// `run`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: nothing orders a read and kernel `run`
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build("kernel void run(global const int *a) { *(global int *)a = 1; }", "");
  cl_mem buffer = new_buffer(4);
  ARG(kernel, 0, buffer);
  LAUNCH(queue, kernel, 1, NULL, NULL);
  int result;
  CL(clEnqueueReadBuffer(other, buffer, CL_TRUE, 0, 4, &result, 0, NULL, NULL));
  // ^ the read is enqueued here
  return done();
}
