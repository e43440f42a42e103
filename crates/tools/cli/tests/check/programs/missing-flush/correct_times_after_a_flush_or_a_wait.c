// A program in which `sluice check` must find no mistake. It polls a command's profiling times
// after a flush, and asks for another's only twice before it waits.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one to
// return. `CL` asserts success.

#include "common.h"

static cl_int ask(cl_event event, cl_profiling_info name) {
  cl_ulong time;
  return clGetEventProfilingInfo(event, name, sizeof time, &time, NULL);
}

int main(void) {
  start();
  cl_command_queue timed = new_queue(CL_QUEUE_PROFILING_ENABLE);
  cl_event filled;
  FILL(timed, new_buffer(64), 64, NULL, &filled);
  CL(clFlush(timed));
  while (ask(filled, CL_PROFILING_COMMAND_END) != CL_SUCCESS)
    usleep(100);

  FILL(timed, new_buffer(64), 64, NULL, &filled);
  ask(filled, CL_PROFILING_COMMAND_START);
  ask(filled, CL_PROFILING_COMMAND_END);
  CL(clWaitForEvents(1, &filled));
  CL(ask(filled, CL_PROFILING_COMMAND_END));
  return done();
}
