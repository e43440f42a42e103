// error[host-memory-reused]: the source of a non-blocking write is changed
#include "common.h"

int main(void) {
  start();
  int data[4] = {1, 2, 3, 4};
  WRITE(queue, new_buffer(sizeof data), data, sizeof data, NULL, NULL);
  // ^ the write is enqueued here
  data[2] = 30;
  // ^ changed here
  return done();
}

// A faulty program, to test `sluice check`. It changes the source of a non-blocking write, an array
// on the stack, with no wait.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.
//
// This comment comes last because a report that is quoted elsewhere cites the lines above.
