// A program in which `sluice check` must find no mistake. Its only thread blocks while a user event
// is unset, until another process posts a shared semaphore.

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
