// error[missing-dependency]: a write and a read, which touch the same host memory
#include "common.h"

int main(void) {
  start();
  static int staging[4];
  cl_event gate = USER_EVENT();
  READ(queue, new_buffer(16), staging, 16, &gate, NULL);
  WRITE(other, new_buffer(16), staging, 16, &gate, NULL);
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
  return done();
}
