// A faulty program, to test `sluice check`. It uses the target of a non-blocking read after a flush
// and a sleep, neither of which is a wait.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: the target of a non-blocking read is read
#include "common.h"

int main(void) {
  start();
  int result[4];
  READ(queue, new_buffer(sizeof result), result, sizeof result, NULL, NULL);
  // ^ the read is enqueued here
  CL(clFlush(queue));
  puts("waiting");
  usleep(50000); // This is the mistake: sleeping is not waiting.
  printf("%d\n", result[1]);
  // ^ read here
  return done();
}
