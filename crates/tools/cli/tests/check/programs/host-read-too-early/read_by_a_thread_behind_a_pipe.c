// A faulty program, to test `sluice check`. Another thread, woken through a pipe, uses the target
// of a non-blocking read too early.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `REQUIRE` asserts success. `READ_RESULTS` enqueues a non-blocking read into `page.results`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `needs: dispatch` asks for Linux's syscall user dispatch.

// error[host-read-too-early]: is read
// needs: dispatch
#include "page.h"
#include <threads.h>

static int ends[2];

static int serve(void *unused) {
  char index;
  REQUIRE(read(ends[0], &index, 1) == 1);
  return page.results[index] | 1;
  // ^ read here
}

int main(void) {
  thrd_t thread;
  int result;
  REQUIRE(pipe(ends) == 0 && thrd_create(&thread, serve, NULL) == thrd_success);
  start();
  READ_RESULTS(results_buffer());
  REQUIRE(write(ends[1], "\24", 1) == 1 && thrd_join(thread, &result) == thrd_success && result);
  return done();
}
