// A faulty program, to test `sluice check`. It frees the source of a non-blocking write after a
// flush and a sleep, which hide the race but are no wait.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return. `CL` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-memory-reused]: is freed
#include "common.h"

int main(void) {
  start();
  size_t bytes = 4 << 20;
  char *data = calloc(bytes, 1);
  WRITE(queue, new_buffer(bytes), data, bytes, NULL, NULL);
  CL(clFlush(queue));
  usleep(50000);
  free(data);
  // ^ freed here
  return done();
}
