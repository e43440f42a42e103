// A program in which `sluice check` must find no mistake. Two queues fill one buffer. They are
// ordered by another thread's `clFinish`, and a join of that thread.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `FILL` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success. `spawn` starts a thread.

#include "common.h"

static void *fill(void *buffer) {
  FILL(other, buffer, 64, NULL, NULL);
  CL(clFinish(other));
  return NULL;
}

int main(void) {
  start();
  cl_mem buffer = new_buffer(64);
  pthread_join(spawn(fill, buffer), NULL);
  FILL(queue, buffer, 64, NULL, NULL);
  return done();
}
