// A faulty program, to test `sluice check`. It uses the target of a non-blocking read without
// waiting for the read's callback.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. The callback `post` posts a semaphore.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: is read
#include "common.h"

int main(void) {
  start();
  static sem_t ready;
  int result;
  cl_event fetched;
  sem_init(&ready, 0, 0);
  READ(queue, new_buffer(4), &result, 4, NULL, &fetched);
  CL(clSetEventCallback(fetched, CL_COMPLETE, post, &ready));
  CL(clFlush(queue));
  printf("%d\n", result);
  // ^ read here
  return done();
}
