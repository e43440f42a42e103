// A faulty program, to test `sluice check`. A read and a write use the same host array. Both wait
// for one user event, but not for each other.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `WRITE` and `READ` enqueue without blocking, and their last two
// arguments are an event to wait for and one to return. `CL` asserts success.
//
// For the test runner: `error` is the expected report.

// error[missing-dependency]: a write and a read, which touch the same host memory
#include "common.h"

int main(void) {
  start();
  static int staging[4];
  cl_event gate = USER_EVENT();
  READ(queue, new_buffer(16), staging, 16, &gate, NULL);
  WRITE(other, new_buffer(16), staging, 16, &gate, NULL);
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
  return done();
}
