// A program in which `sluice check` must find no mistake. Its only thread blocks while a user event
// is unset, until a POSIX timer's signal.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` and `REQUIRE` assert success.

#include "common.h"
#include <signal.h>
#include <time.h>

static sem_t rang;

static void ring(int signal) { sem_post(&rang); }

int main(void) {
  start();
  timer_t timer;
  sem_init(&rang, 0, 0);
  signal(SIGALRM, ring);
  cl_event gate = USER_EVENT();
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  REQUIRE(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {3, 0}}, NULL);
  while (sem_wait(&rang) != 0) {
  }
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
  return done();
}
