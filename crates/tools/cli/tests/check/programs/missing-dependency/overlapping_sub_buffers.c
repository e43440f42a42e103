// A faulty program, to test `sluice check`. Two queues fill sub-buffers that overlap, in no order.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `FILL` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: nothing orders two fill commands
#include "common.h"

int main(void) {
  start();
  cl_mem whole = new_buffer(8192);
  FILL(queue, sub_buffer(whole, 0, 4100), 4100, NULL, NULL);
  FILL(other, sub_buffer(whole, 4096, 4096), 4096, NULL, NULL);
  // ^ writes bytes 4096 to 4099
  return done();
}
