// A program in which `sluice check` must find no mistake. It uses the target of a non-blocking read
// after joining a thread that has finished the queue.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert success. `spawn` starts a
// thread.

#include "common.h"

static void *finish(void *unused) {
  CL(clFinish(queue));
  return NULL;
}

int main(void) {
  start();
  int result[2];
  READ(queue, new_buffer(8), result, 8, NULL, NULL);
  pthread_join(spawn(finish, NULL), NULL);
  REQUIRE(result[1] == 0x07070707);
  return done();
}
