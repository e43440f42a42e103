// A program in which `sluice check` must find no mistake. A non-blocking read fills the source of a
// pending write, which waits for that read.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `WRITE`, `READ` and `FILL` enqueue without blocking, and their last two
// arguments are an event to wait for and one to return. `FILL` sets each byte to 1. `CL` and
// `REQUIRE` assert success.

#include "common.h"

int main(void) {
  start();
  int staging[4] = {0}, result[4];
  cl_mem from = new_buffer(16), to = new_buffer(16);
  cl_event gate = USER_EVENT(), fetched;
  FILL(queue, from, 16, &gate, NULL);
  READ(queue, from, staging, 16, NULL, &fetched);
  WRITE(other, to, staging, 16, &fetched, NULL);
  CL(clFlush(queue));
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
  CL(clEnqueueReadBuffer(other, to, CL_TRUE, 0, 16, result, 0, NULL, NULL));
  REQUIRE(result[3] == 0x01010101 && staging[3] == result[3]);
  return done();
}
