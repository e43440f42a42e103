// A program in which `sluice check` must find no mistake. Two queues fill one buffer, and are
// ordered by a callback that sets a user event. The second to run is enqueued first.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `FILL` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success. The callback `set_event` completes the
// user event that is its last argument.

#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(64);
  cl_event gate = USER_EVENT(), first;
  FILL(other, buffer, 64, &gate, NULL);
  FILL(queue, buffer, 64, NULL, &first);
  CL(clSetEventCallback(first, CL_COMPLETE, set_event, gate));
  return done();
}
