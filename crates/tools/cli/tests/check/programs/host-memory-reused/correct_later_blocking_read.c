// A program in which `sluice check` must find no mistake. It changes the source of a non-blocking
// write after a later blocking read on the same in-order queue.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return. `CL` asserts success.

#include "common.h"

int main(void) {
  start();
  int data[4] = {1, 2, 3, 4};
  WRITE(queue, new_buffer(16), data, 16, NULL, NULL);
  CL(clEnqueueReadBuffer(queue, new_buffer(16), CL_TRUE, 0, 16, data, 0, NULL, NULL));
  data[0]++;
  return done();
}
