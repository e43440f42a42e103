// A faulty program, to test `sluice check`. It uses the target of a non-blocking read too early,
// after long loops whose variables share that array's page. The element is in the middle of the
// array, which no hardware breakpoint covers.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `needs` asks for hardware breakpoints.

// error[host-read-too-early]: is read
// needs: breakpoints
#include "common.h"

int main(void) {
  start();
  struct {
    _Alignas(512) volatile long sum;
    int result[64];
  } both = {0};
  READ(queue, new_buffer(sizeof both.result), both.result, sizeof both.result, NULL, NULL);
  for (int round = 0; round < 100; round++)
    for (int i = 0; i < 100000; i++)
      both.sum += i;
  printf("%d\n", both.result[30]);
  // ^ read here
  return done();
}
