// A faulty program, to test `sluice check`. It reads the memory of a non-blocking map without
// waiting for the map.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `CL` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: the memory of a non-blocking map is read
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(64);
  int *mapped = clEnqueueMapBuffer(queue, buffer, CL_FALSE, CL_MAP_READ, 0, 64, 0, 0, 0, NULL);
  printf("%d\n", mapped[3]);
  // ^ read here
  CL(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  return done();
}
