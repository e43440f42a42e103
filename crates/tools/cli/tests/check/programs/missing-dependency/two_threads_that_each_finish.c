// A faulty program, to test `sluice check`. Two threads fill one buffer at once. Each finishes its
// own queue, which does not order them.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `FILL` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success. `spawn` starts a thread.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: nothing orders two fill commands
#include "common.h"

static cl_mem buffer;
static pthread_barrier_t ready;

static void *fill(void *own) {
  pthread_barrier_wait(&ready);
  FILL(own, buffer, 64, NULL, NULL);
  // ^ on another queue
  CL(clFinish(own));
  return NULL;
}

int main(void) {
  start();
  buffer = new_buffer(64);
  pthread_barrier_init(&ready, NULL, 2);
  pthread_t thread = spawn(fill, other);
  fill(queue);
  pthread_join(thread, NULL);
  return done();
}
