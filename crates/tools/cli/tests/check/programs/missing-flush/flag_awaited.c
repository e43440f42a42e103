// A faulty program, to test `sluice check`. It polls for a command's callback. The flush comes
// before the command, and so does nothing for it.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. The callback `post` posts a semaphore.
//
// For the test runner: `error` is the expected report.

// error[missing-flush]: awaits a callback
#include "common.h"

int main(void) {
  start();
  sem_t ready;
  cl_event filled;
  sem_init(&ready, 0, 0);
  CL(clFlush(queue));
  FILL(queue, new_buffer(64), 64, NULL, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, post, &ready));
  while (sem_trywait(&ready) != 0)
    usleep(1000);
  return done();
}
