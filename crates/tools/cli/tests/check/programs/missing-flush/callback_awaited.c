// A faulty program, to test `sluice check`. It blocks until the callback of a command that it never
// flushed.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. The callback `post` posts a semaphore.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-flush]: awaits a callback
#include "common.h"

int main(void) {
  start();
  sem_t ready;
  cl_event filled;
  sem_init(&ready, 0, 0);
  FILL(queue, new_buffer(64), 64, NULL, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, post, &ready));
  // ^ the callback is set here
  sem_wait(&ready);
  return done();
}
