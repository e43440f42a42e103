// A program in which `sluice check` must find no mistake. Both its threads block while a user event
// is unset, until an alarm wakes them.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. The callback `set_event` completes the user event that is its last argument. `spawn`
// starts a thread.
//
// For the test runner: `only on` names the one driver to test.

// only on: sluice
#include "common.h"
#include <signal.h>

static sem_t go;

static void ring(int number) { sem_post(&go); }

static void *open_gate(void *gate) {
  while (sem_wait(&go) != 0)
    continue;
  set_event(NULL, 0, gate);
  return NULL;
}

int main(void) {
  start();
  sem_init(&go, 0, 0);
  signal(SIGALRM, ring);
  cl_event gate = USER_EVENT();
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  spawn(open_gate, gate);
  alarm(3);
  pause();
  return done();
}
