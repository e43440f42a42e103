// A program in which `sluice check` must find no mistake. Two queues fill one buffer. They are
// ordered by another thread's `clFinish`, and a join of that thread.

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
