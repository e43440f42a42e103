// A faulty program, to test `sluice check`. One queue maps bytes of a buffer that another copies
// to, in no order.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `CL` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: nothing orders a map and a copy
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(64);
  CL(clEnqueueCopyBuffer(other, new_buffer(64), buffer, 0, 32, 32, 0, NULL, NULL));
  void *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 40, 0, 0, 0, NULL);
  // ^ reads bytes 32 to 39
  CL(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  return done();
}
