// A program in which `sluice check` must find no mistake. It blocks until a command's callback, and
// another thread flushes the queue later.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. The callback `post` posts a semaphore. `spawn` starts a thread.

#include "common.h"

static void *flush_late(void *unused) {
  usleep(900000); // The checker must not take a late flush for none.
  CL(clFlush(queue));
  return NULL;
}

int main(void) {
  start();
  sem_t ready;
  cl_event filled;
  sem_init(&ready, 0, 0);
  FILL(queue, new_buffer(64), 64, NULL, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, post, &ready));
  spawn(flush_late, NULL);
  sem_wait(&ready);
  return done();
}
