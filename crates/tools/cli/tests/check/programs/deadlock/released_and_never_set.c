// A faulty program, to test `sluice check`. It releases a user event without setting it, and
// finishes a queue that waits for it.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[deadlock]: none is left to set a user event
#include "common.h"

int main(void) {
  start();
  cl_event gate = USER_EVENT();
  // ^ the user event is made here
  FILL(queue, new_buffer(64), 64, &gate, NULL);
  // ^ waits for a user event
  CL(clReleaseEvent(gate));
  CL(clFinish(queue));
  // ^ waits here, in `clFinish`
  return done();
}
