// A faulty program, to test `sluice check`. It polls, between long sleeps, for the callback of a
// command that it never flushed.
//
// For the test runner: `error` is the expected report; `only on` names the one driver to test.

// error[missing-flush]: awaits a callback
// only on: sluice
#include "common.h"

int main(void) {
  start();
  sem_t ready;
  cl_event filled;
  sem_init(&ready, 0, 0);
  FILL(queue, new_buffer(64), 64, NULL, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, post, &ready));
  while (sem_trywait(&ready) != 0)
    usleep(300000);
  return done();
}
