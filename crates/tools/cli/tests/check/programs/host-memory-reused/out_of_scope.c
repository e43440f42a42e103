// A faulty program, to test `sluice check`. The source of a non-blocking write is a local array of
// a function that returns. The checker sees either the return, or a later call that overwrites the
// array.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-memory-reused]: the source of a non-blocking write
#include "common.h"

static void upload(cl_mem buffer) {
  int settings[3] = {1, 2, 3};
  WRITE(queue, buffer, settings, sizeof settings, NULL, NULL);
  // ^ the write is enqueued here
}

int main(void) {
  start();
  upload(new_buffer(12));
  return done();
}
