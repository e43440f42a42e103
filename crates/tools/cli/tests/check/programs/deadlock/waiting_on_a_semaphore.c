// error[deadlock]: every thread waits
#include "common.h"

int main(void) {
  start();
  sem_t ready;
  cl_event gate = USER_EVENT(), filled;
  // ^ is never set
  sem_init(&ready, 0, 0);
  FILL(queue, new_buffer(4), 4, &gate, &filled);
  CL(clSetEventCallback(filled, CL_COMPLETE, post, &ready));
  CL(clFlush(queue));
  sem_wait(&ready);
  return done();
}
