// A faulty program, to test `sluice check`. A call of `read` changes the source of a non-blocking
// write too early.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return. `REQUIRE` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-memory-reused]: is changed
#include "common.h"

int main(void) {
  start();
  int ends[2];
  char line[8] = "before";
  REQUIRE(pipe(ends) == 0 && write(ends[1], "after", 6) == 6);
  WRITE(queue, new_buffer(8), line, 8, NULL, NULL);
  REQUIRE(read(ends[0], line, 6) == 6);
  // ^ changed here
  REQUIRE(strcmp(line, "after") == 0);
  return done();
}
