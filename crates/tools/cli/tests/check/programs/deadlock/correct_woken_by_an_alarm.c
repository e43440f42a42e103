// only on: sluice
#include "common.h"
#include <signal.h>

static sem_t go;

static void ring(int number) { sem_post(&go); }

static void *open_gate(void *gate) {
  while (sem_wait(&go) != 0)
    continue;
  set_event(NULL, 0, gate);
  return NULL;
}

int main(void) {
  start();
  sem_init(&go, 0, 0);
  signal(SIGALRM, ring);
  cl_event gate = USER_EVENT();
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  spawn(open_gate, gate);
  alarm(3);
  pause();
  return done();
}
