// A faulty program, to test `sluice check`. A user event is to be set by the callback of a command
// that waits for that same event.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. The callback `set_event` completes the user event that is its
// last argument.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[deadlock]: every thread waits
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(4);
  cl_event gate = USER_EVENT(), filled;
  int result;
  FILL(queue, buffer, 4, &gate, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, set_event, gate));
  CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &result, 0, NULL, NULL));
  // ^ in `clEnqueueReadBuffer`
  return done();
}
