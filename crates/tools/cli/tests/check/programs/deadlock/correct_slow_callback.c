// A program in which `sluice check` must find no mistake. It waits for a user event, which a
// callback sets after a long sleep.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `FILL` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success. The callback `set_event` completes the
// user event that is its last argument.

#include "common.h"

static void set_slowly(cl_event event, cl_int status, void *gate) {
  sleep(2); // The checker must not take a long delay for a deadlock.
  set_event(event, status, gate);
}

int main(void) {
  start();
  cl_event gate = USER_EVENT(), filled;
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  FILL(other, new_buffer(4), 4, NULL, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, set_slowly, gate));
  CL(clFlush(other));
  return done();
}
