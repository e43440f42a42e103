// A faulty program, to test `sluice check`. Another thread, woken by a semaphore, uses the target
// of a non-blocking read too early.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `spawn` starts a thread.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: is read
#include "common.h"

static sem_t ready;
static int result[32];

static void *consume(void *unused) {
  sem_wait(&ready);
  printf("%d\n", result[20]);
  // ^ read here
  return NULL;
}

int main(void) {
  start();
  sem_init(&ready, 0, 0);
  pthread_t consumer = spawn(consume, NULL);
  READ(queue, new_buffer(sizeof result), result, sizeof result, NULL, NULL);
  sem_post(&ready);
  pthread_join(consumer, NULL);
  return done();
}
