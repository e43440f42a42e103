// A program in which `sluice check` must find no mistake. Three queues fill one buffer, and are
// ordered by a marker, barriers and a wait list.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `FILL` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success.

#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(64);
  cl_event marker, last;
  FILL(queue, buffer, 64, NULL, NULL);
  CL(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
  CL(clFlush(queue));

  cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  CL(clEnqueueBarrierWithWaitList(unordered, 1, &marker, NULL));
  FILL(unordered, buffer, 64, NULL, NULL);
  CL(clEnqueueBarrierWithWaitList(unordered, 0, NULL, NULL));
  FILL(unordered, buffer, 64, NULL, &last);
  CL(clFlush(unordered));
  FILL(other, buffer, 64, &last, NULL);
  return done();
}
