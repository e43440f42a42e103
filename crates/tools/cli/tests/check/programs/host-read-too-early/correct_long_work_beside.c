// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. A long loop uses a variable on that page, so the
// checker must give up the watch.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return.
//
// For the test runner: `unchecked` is what the checker must say that it could not check.

// unchecked: took too long
#include "common.h"

int main(void) {
  start();
  volatile long sum = 0;
  int result[64];
  READ(queue, new_buffer(sizeof result), result, sizeof result, NULL, NULL);
  for (long i = 0; i < 100000000; i++)
    sum += i;
  return done();
}
