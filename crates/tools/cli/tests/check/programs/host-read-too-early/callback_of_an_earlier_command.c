// A faulty program, to test `sluice check`. The callback of an earlier command uses the target of a
// non-blocking read, while the program is waiting for that read.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` and `FILL` enqueue without blocking, and their last two arguments are an event to wait
// for and one to return. `CL` asserts success. The callback `set_event` completes the user event
// that is its last argument.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: is read
#include "common.h"

static int result[4];
static volatile int first;
static sem_t used;

static void use(cl_event event, cl_int status, void *unused) {
  first = result[0];
  // ^ read here
  sem_post(&used);
}

int main(void) {
  start();
  cl_mem buffer = new_buffer(sizeof result);
  cl_event gate = USER_EVENT(), filled;
  sem_init(&used, 0, 0);
  FILL(queue, buffer, sizeof result, &gate, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, use, NULL));
  READ(queue, buffer, result, sizeof result, NULL, NULL);
  set_event(NULL, 0, gate);
  CL(clFinish(queue));
  sem_wait(&used);
  return done();
}
