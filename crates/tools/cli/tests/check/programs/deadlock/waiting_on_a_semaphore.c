// A faulty program, to test `sluice check`. It waits on a semaphore for the callback of a command
// behind a user event that is never set.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. The callback `post` posts a semaphore.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[deadlock]: every thread waits
#include "common.h"

int main(void) {
  start();
  sem_t ready;
  cl_event gate = USER_EVENT(), filled;
  // ^ is never set
  sem_init(&ready, 0, 0);
  FILL(queue, new_buffer(4), 4, &gate, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, post, &ready));
  CL(clFlush(queue));
  sem_wait(&ready);
  return done();
}
