// only on: sluice
#include "common.h"
#include <signal.h>

static sem_t rang;

static void ring(int signal) { sem_post(&rang); }

int main(void) {
  start();
  sem_init(&rang, 0, 0);
  signal(SIGALRM, ring);
  cl_event gate = USER_EVENT();
  FILL(queue, new_buffer(4), 4, &gate, NULL);
  alarm(10);
  while (sem_wait(&rang) != 0) {
  }
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
  return done();
}
