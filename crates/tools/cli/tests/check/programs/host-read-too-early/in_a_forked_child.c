// A faulty program, to test `sluice check`. A forked process goes on with its parent's objects. It
// uses the target of a non-blocking read too early, and does not order that read after a fill.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `READ` and `FILL` enqueue without blocking, and their last two
// arguments are an event to wait for and one to return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `only on` names the one driver to test.

// error[host-read-too-early]: is read
// error[missing-dependency]: nothing orders a read and a fill
// only on: sluice
#include "common.h"
#include <sys/wait.h>

int main(void) {
  start();
  cl_mem buffer = new_buffer(4);
  if (fork() == 0) {
    int result;
    FILL(other, buffer, 4, NULL, NULL);
    READ(queue, buffer, &result, 4, NULL, NULL);
    _exit(result == 0);
    // ^ read here
  }
  wait(NULL);
  return done();
}
