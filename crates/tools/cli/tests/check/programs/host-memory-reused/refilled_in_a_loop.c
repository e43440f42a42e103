// A faulty program, to test `sluice check`. It refills the source of a non-blocking write in a
// loop, and never waits.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `count` is how often it happens; `flags` are for the C compiler.

// error[host-memory-reused]: is changed
// count: 9
// flags: -O2
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(4000);
  float *batch = malloc(4000);
  for (int turn = 0; turn < 10; turn++) {
    memset(batch, turn, 4000);
    // ^ changed here
    WRITE(queue, buffer, batch, 4000, NULL, NULL);
  }
  return done();
}
