// error[missing-flush]: polls a command that it never flushed
// count: 3
#include "common.h"

int main(void) {
  start();
  for (int turn = 0; turn < 3; turn++) {
    cl_event filled;
    FILL(queue, new_buffer(64), 64, NULL, &filled);
    // ^ the fill is enqueued here
    for (cl_int status = CL_QUEUED; status != CL_COMPLETE; usleep(100))
      STATUS(filled, status);
    // ^ polled here
  }
  return done();
}
