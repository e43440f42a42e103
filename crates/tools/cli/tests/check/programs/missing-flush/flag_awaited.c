// A faulty program, to test `sluice check`. It polls for a command's callback. The flush comes
// before the command, and so does nothing for it.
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
