// A faulty program, to test `sluice check`. A fill and a kernel use one buffer by turns on an
// out-of-order queue, with no events.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` and `LAUNCH` enqueue without blocking, and their last two arguments are an event to
// wait for and one to return. `build` returns the kernel named `run`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `count` is how often it happens.

// error[missing-dependency]: nothing orders kernel `run` and a fill
// count: 9
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build("kernel void run(global int *a) { a[get_global_id(0)]++; }", "");
  cl_mem buffer = new_buffer(256);
  ARG(kernel, 0, buffer);
  queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  for (int turn = 0; turn < 5; turn++) {
    FILL(queue, buffer, 256, NULL, NULL);
    // ^ on the same out-of-order queue
    LAUNCH(queue, kernel, 64, NULL, NULL);
  }
  return done();
}
