// A program in which `sluice check` must find no mistake. It flushes the queue, and then polls a
// command's status.

#include "common.h"

int main(void) {
  start();
  cl_event filled;
  FILL(queue, new_buffer(1 << 20), 1 << 20, NULL, &filled);
  CL(clFlush(queue));
  for (cl_int status = CL_QUEUED; status != CL_COMPLETE;)
    STATUS(filled, status);
  return done();
}
