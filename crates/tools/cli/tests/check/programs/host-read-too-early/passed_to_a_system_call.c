// A faulty program, to test `sluice check`. It passes the target of a non-blocking read to `write`
// too early.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `REQUIRE` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: is read
#include "common.h"

int main(void) {
  start();
  char *result = malloc(3);
  READ(queue, new_buffer(3), result, 3, NULL, NULL);
  REQUIRE(write(1, result, 3) == 3);
  // ^ read here
  return done();
}
