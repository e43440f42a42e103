// A faulty program, to test `sluice check`. It flushes a queue and polls its command, which waits
// for another queue that was never flushed.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `FILL` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success. `STATUS` queries an event's status.
//
// For the test runner: `error` is the expected report.

// error[missing-flush]: waits for a queue which it never flushed
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(64);
  cl_event first, second;
  FILL(other, buffer, 64, NULL, &first);
  FILL(queue, buffer, 64, &first, &second);
  CL(clFlush(queue));
  for (cl_int status = CL_QUEUED; status != CL_COMPLETE;)
    STATUS(second, status);
  return done();
}
