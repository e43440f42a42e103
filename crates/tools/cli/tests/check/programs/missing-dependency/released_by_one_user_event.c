// A faulty program, to test `sluice check`. A read and a write use the same host array. Both wait
// for one user event, but not for each other.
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
