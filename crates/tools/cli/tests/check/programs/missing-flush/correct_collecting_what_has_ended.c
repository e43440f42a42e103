// A program in which `sluice check` must find no mistake. It asks whether an unflushed command has
// ended, but goes on with other work if not.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` asserts success. `STATUS` queries an event's status.

#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(64);
  cl_event filled[200];
  cl_int status;
  for (int turn = 0, oldest = 0; turn < 200; turn++) {
    FILL(queue, buffer, 64, NULL, &filled[turn]);
    usleep(2000); // This stands for the program's own work.
    STATUS(filled[oldest], status);
    if (status == CL_COMPLETE)
      CL(clReleaseEvent(filled[oldest++]));
  }
  return done();
}
