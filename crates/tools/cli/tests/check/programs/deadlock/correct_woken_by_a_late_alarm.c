// A program in which `sluice check` must find no mistake. Its only thread blocks while a user event
// is unset, until an alarm ten seconds later.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success.
//
// For the test runner: `only on` names the one driver to test.

// only on: sluice
#include "common.h"
#include <signal.h>

static sem_t rang;

static void ring(int signal) { sem_post(&rang); }

int main(void) {
  start();
  sem_init(&rang, 0, 0);
  signal(SIGALRM, ring);
  cl_event gate = USER_EVENT();
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  alarm(10);
  while (sem_wait(&rang) != 0) {
  }
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
  return done();
}
