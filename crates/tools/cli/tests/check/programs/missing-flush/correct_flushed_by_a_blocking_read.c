// A program in which `sluice check` must find no mistake. It waits for a command's callback after a
// blocking read, which flushes the queue.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. The callback `post` posts a semaphore.

#include "common.h"

int main(void) {
  start();
  sem_t ready;
  cl_event filled;
  cl_mem buffer = new_buffer(4);
  int result;
  sem_init(&ready, 0, 0);
  FILL(queue, buffer, 4, NULL, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, post, &ready));
  CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &result, 0, NULL, NULL));
  sem_wait(&ready);
  return done();
}
