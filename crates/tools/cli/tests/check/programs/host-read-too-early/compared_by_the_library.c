// A faulty program, to test `sluice check`. It passes the target of a non-blocking read to the C
// library's `memcmp` too early.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `flags` are for the C compiler.

// error[host-read-too-early]: is read
// flags: -fno-builtin
#include "common.h"

int main(void) {
  start();
  char result[100], expected[100] = {0};
  READ(queue, new_buffer(100), result, 100, NULL, NULL);
  printf("%d\n", memcmp(expected, result, 100));
  // ^ read here
  return done();
}
