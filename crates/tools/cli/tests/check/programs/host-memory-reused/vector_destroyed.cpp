// A faulty program, to test `sluice check`. It resizes a vector, and so frees the source of a
// non-blocking write too early.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-memory-reused]: is freed
#include "common.h"
#include <vector>

int main() {
  start();
  std::vector<int> data(100, 1);
  WRITE(queue, new_buffer(400), data.data(), 400, NULL, NULL);
  data.resize(1000);
  // ^ freed here
  return done();
}
