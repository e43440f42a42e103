// A program in which `sluice check` must find no mistake. It waits for a user event, which another
// thread sets after a sleep and a timed wait.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. The callback `set_event` completes the user event that is its last argument. `spawn`
// starts a thread.

#include "common.h"

static void *set_slowly(void *gate) {
  sem_t never;
  sem_init(&never, 0, 0);
  sleep(2); // The checker must not take a long delay for a deadlock.
  sem_timedwait(&never, &(struct timespec){.tv_sec = time(NULL) + 3});
  set_event(NULL, 0, gate);
  return NULL;
}

int main(void) {
  start();
  cl_event gate = USER_EVENT();
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  spawn(set_slowly, gate);
  return done();
}
