// A faulty program, to test `sluice check`. It uses the target of a non-blocking read too early,
// after it has run other programs.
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
  int result[32];
  READ(queue, new_buffer(sizeof result), result, sizeof result, NULL, NULL);
  REQUIRE(system("true") == 0);
  FILE *pipe = popen("echo x", "r");
  REQUIRE(fgetc(pipe) == 'x' && pclose(pipe) == 0);
  printf("%d\n", result[20]);
  // ^ read here
  return done();
}
