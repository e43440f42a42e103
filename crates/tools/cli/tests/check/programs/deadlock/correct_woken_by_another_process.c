// A program in which `sluice check` must find no mistake. Its only thread blocks while a user event
// is unset, until another process posts a shared semaphore.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. The callback `set_event` completes the user event that is its last argument.

#include "common.h"
#include <sys/mman.h>

int main(void) {
  sem_t *go = mmap(NULL, sizeof *go, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(go, 1, 0);
  if (fork() == 0) {
    sleep(3); // The checker must not take a long delay for a deadlock.
    _exit(sem_post(go));
  }
  start();
  cl_event gate = USER_EVENT();
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  sem_wait(go);
  set_event(NULL, 0, gate);
  return done();
}
