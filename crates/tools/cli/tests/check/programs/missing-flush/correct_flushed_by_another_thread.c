// A program in which `sluice check` must find no mistake. It polls a command's status, and another
// thread finishes the queue meanwhile.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. `STATUS` queries an event's status. `spawn` starts a thread.

#include "common.h"

static void *finish(void *unused) {
  usleep(50000); // The main thread polls meanwhile.
  CL(clFinish(queue));
  return NULL;
}

int main(void) {
  start();
  cl_event filled;
  FILL(queue, new_buffer(64), 64, NULL, &filled);
  pthread_t finisher = spawn(finish, NULL);
  for (cl_int status = CL_QUEUED; status != CL_COMPLETE;)
    STATUS(filled, status);
  pthread_join(finisher, NULL);
  return done();
}
