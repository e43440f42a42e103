// A faulty program, to test `sluice check`. A native kernel changes the source of a non-blocking
// write. Nothing orders it after the write, which is on another queue.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `WRITE` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-memory-reused]: is changed
#include "common.h"

static int source[64];

static void refill(void *unused) {
  source[20] = 1;
  // ^ changed here
}

int main(void) {
  start();
  WRITE(queue, new_buffer(sizeof source), source, sizeof source, NULL, NULL);
  CL(clEnqueueNativeKernel(other, refill, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
  CL(clFinish(other));
  return done();
}
