// A faulty program, to test `sluice check`. It uses the target of a non-blocking read after waiting
// only for the command before that.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` and `FILL` enqueue without blocking, and their last two arguments are an event to wait
// for and one to return. `CL` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `flags` are for the C compiler.

// error[host-read-too-early]: is read
// flags: -O2
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(40000);
  int *result = malloc(40000);
  cl_event filled;
  FILL(queue, buffer, 40000, NULL, &filled);
  READ(queue, buffer, result, 40000, NULL, NULL);
  CL(clWaitForEvents(1, &filled));
  printf("%d\n", result[5000]);
  // ^ read here
  return done();
}
