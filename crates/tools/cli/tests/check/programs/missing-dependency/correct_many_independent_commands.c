// A program in which `sluice check` must find no mistake. An out-of-order queue has more unordered
// commands than the checker keeps track of.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one to
// return. `CL` asserts success.
//
// For the test runner: `unchecked` is what the checker must say that it could not check.

// unchecked: too many independent commands
#include "common.h"

int main(void) {
  start();
  cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_event last;
  for (int index = 0; index < 100; index++)
    FILL(unordered, new_buffer(4), 4, NULL, &last);
  CL(clWaitForEvents(1, &last));
  CL(clFinish(unordered));
  return done();
}
