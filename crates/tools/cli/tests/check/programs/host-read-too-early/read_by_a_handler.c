// A faulty program, to test `sluice check`. A signal handler uses the target of a non-blocking read
// too early.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `READ_RESULTS` enqueues a non-blocking read into `page.results`, which shares its page with the
// other fields of `page`. `handle` installs a signal handler.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: is read
#include "page.h"

static void peek(int signal, siginfo_t *info, void *context) {
  page.count = page.results[20];
  // ^ read here
}

int main(void) {
  handle(SIGALRM, peek, 0);
  start();
  READ_RESULTS(results_buffer());
  raise(SIGALRM);
  return done();
}
