// A program in which `sluice check` must find no mistake. It flushes the queue, and then polls a
// command's status.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. `STATUS` queries an event's status.

#include "common.h"

int main(void) {
  start();
  cl_event filled;
  FILL(queue, new_buffer(1 << 20), 1 << 20, NULL, &filled);
  CL(clFlush(queue));
  for (cl_int status = CL_QUEUED; status != CL_COMPLETE;)
    STATUS(filled, status);
  return done();
}
