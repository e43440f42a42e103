// A program in which `sluice check` must find no mistake. It waits for a user event, which a native
// kernel sets after a long sleep.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `FILL` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success.

#include "common.h"

static cl_event gate;

static void open_late(void *unused) {
  usleep(2500000); // The checker must not take a long delay for a deadlock.
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
}

int main(void) {
  start();
  gate = USER_EVENT();
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  CL(clEnqueueNativeKernel(other, open_late, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
  CL(clFlush(other));
  return done();
}
