// A faulty program, to test `sluice check`. It sets a user event only after a `clFinish` that waits
// for it, by way of two queues.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `FILL` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[deadlock]: none is left to set a user event
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(64);
  cl_event gate = USER_EVENT(), first;
  // ^ the user event is made here
  FILL(other, buffer, 64, &gate, &first);
  // ^ waits for a user event
  FILL(queue, buffer, 64, &first, NULL);
  // ^ waits for a fill
  CL(clFinish(queue));
  // ^ waits here, in `clFinish`
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
  return done();
}
