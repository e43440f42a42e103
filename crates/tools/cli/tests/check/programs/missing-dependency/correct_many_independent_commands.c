// unchecked: too many independent commands
#include "common.h"

int main(void) {
  start();
  cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_event last;
  for (int index = 0; index < 100; index++)
    FILL(unordered, new_buffer(4), 4, NULL, &last);
  CL(clWaitForEvents(1, &last));
  CL(clFinish(unordered));
  return done();
}
