// A program in which `sluice check` must find no mistake. A forked process blocks while a user
// event is unset, until its parent sends a signal.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` and `REQUIRE` assert success.
//
// For the test runner: `only on` names the one driver to test.

// only on: sluice
#include "common.h"
#include <signal.h>
#include <sys/wait.h>

int main(void) {
  sigset_t hangup;
  int status;
  sigemptyset(&hangup);
  sigaddset(&hangup, SIGHUP);
  sigprocmask(SIG_BLOCK, &hangup, NULL);
  pid_t child = fork();
  if (child == 0) {
    start();
    cl_event gate = USER_EVENT();
    FILL(queue, new_buffer(4), 4, &gate, NULL);
    sigwait(&hangup, &status);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    return done();
  }
  sleep(3); // The checker must not take a long delay for a deadlock.
  REQUIRE(kill(child, SIGHUP) == 0 && wait(&status) == child && status == 0);
}
