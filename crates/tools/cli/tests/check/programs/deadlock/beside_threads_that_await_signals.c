// A faulty program, to test `sluice check`. It finishes a queue behind a user event that is never
// set. Its other threads wait for signals, which nothing is going to send.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `spawn` starts a thread.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[deadlock]: every thread waits
#include "common.h"
#include <signal.h>

static void *idle(void *unused) {
  for (;;)
    pause();
}

static void *await_hangup(void *unused) {
  sigset_t hangup;
  int taken;
  sigemptyset(&hangup);
  sigaddset(&hangup, SIGHUP);
  sigwait(&hangup, &taken);
  return NULL;
}

int main(void) {
  start();
  spawn(idle, NULL), spawn(await_hangup, NULL);
  cl_event gate = USER_EVENT();
  // ^ the user event is made here
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  return done();
}
