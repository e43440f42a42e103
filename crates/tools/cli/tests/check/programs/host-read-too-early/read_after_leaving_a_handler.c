// A faulty program, to test `sluice check`. It uses the target of a non-blocking read too early,
// after jumping out of a fault's handler and blocking all signals.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `REQUIRE` asserts success. `READ_RESULTS` enqueues a non-blocking read into `page.results`.
// `handle` installs a signal handler. `block_all` blocks every signal.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: is read
#include "page.h"

static sigjmp_buf recovery;

static void leave(int signal, siginfo_t *info, void *context) { siglongjmp(recovery, 1); }

int main(void) {
  start();
  READ_RESULTS(results_buffer());
  handle(SIGSEGV, leave, 0);
  if (!sigsetjmp(recovery, 1))
    REQUIRE(*(volatile int *)NULL);
  block_all();
  printf("%d\n", page.results[20]);
  // ^ read here
  return done();
}
