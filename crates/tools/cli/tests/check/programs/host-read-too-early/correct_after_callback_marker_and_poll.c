// A program in which `sluice check` must find no mistake. It learns that a non-blocking read is
// complete in three ways: by a callback, by a marker and by polling.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert success. `STATUS` queries
// an event's status. The callback `post` posts a semaphore.

#include "common.h"

int main(void) {
  start();
  int result[3];
  sem_t ready;
  cl_event event;
  cl_mem buffer = new_buffer(4);
  sem_init(&ready, 0, 0);
  READ(queue, buffer, &result[0], 4, NULL, &event);
  CL(clSetEventCallback(event, CL_COMPLETE, post, &ready));
  CL(clFlush(queue));
  sem_wait(&ready);
  REQUIRE(result[0] == 0x07070707);

  cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  READ(unordered, buffer, &result[1], 4, NULL, NULL);
  CL(clEnqueueMarkerWithWaitList(unordered, 0, NULL, &event));
  CL(clWaitForEvents(1, &event));
  REQUIRE(result[1] == result[0]);

  READ(queue, buffer, &result[2], 4, NULL, &event);
  CL(clFlush(queue));
  for (cl_int status = CL_QUEUED; status != CL_COMPLETE;)
    STATUS(event, status);
  REQUIRE(result[2] == result[0]);
  return done();
}
