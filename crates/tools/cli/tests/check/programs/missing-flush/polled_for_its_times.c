// error[missing-flush]: polls a command that it never flushed
#include "common.h"

int main(void) {
  start();
  cl_event filled;
  cl_ulong end;
  FILL(new_queue(CL_QUEUE_PROFILING_ENABLE), new_buffer(64), 64, NULL, &filled);
  // ^ the fill is enqueued here
  while (clGetEventProfilingInfo(filled, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL))
    // ^ polled here
    usleep(100);
  return done();
}
