// error[deadlock]: none is left to set a user event
#include "common.h"

int main(void) {
  start();
  cl_event gate = USER_EVENT();
  // ^ the user event is made here
  FILL(queue, new_buffer(64), 64, &gate, NULL);
  // ^ waits for a user event
  CL(clReleaseEvent(gate));
  CL(clFinish(queue));
  // ^ waits here, in `clFinish`
  return done();
}
