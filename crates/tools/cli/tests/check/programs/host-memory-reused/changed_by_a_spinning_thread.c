// A faulty program, to test `sluice check`. Another thread, which makes no call of any kind,
// changes the source of a non-blocking write too early.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return. `spawn` starts a thread.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-memory-reused]: is changed
#include "common.h"

static _Atomic int step;
static int data[64];

static void *change(void *unused) {
  for (step = 1; step == 1;) {
  }
  data[40] = 1;
  return NULL;
}

int main(void) {
  start();
  pthread_t thread = spawn(change, NULL);
  while (step == 0) {
  }
  WRITE(queue, new_buffer(sizeof data), data, sizeof data, NULL, NULL);
  // ^ the write is enqueued here
  step = 2;
  pthread_join(thread, NULL);
  return done();
}
