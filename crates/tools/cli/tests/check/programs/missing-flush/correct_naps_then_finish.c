// A program in which `sluice check` must find no mistake. It sleeps many times with an unflushed
// command's callback pending, and then finishes the queue. The checker holds such a callback back
// for a while, and the sleeps go on after it has let it run.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. The callback `post` posts a semaphore.

#include "common.h"

int main(void) {
  start();
  sem_t ready;
  cl_event filled;
  sem_init(&ready, 0, 0);
  FILL(queue, new_buffer(64), 64, NULL, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, post, &ready));
  for (int nap = 0; nap < 80; nap++)
    usleep(10000);
  CL(clFinish(queue));
  sem_wait(&ready);
  return done();
}
