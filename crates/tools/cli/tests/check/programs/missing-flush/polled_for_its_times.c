// A faulty program, to test `sluice check`. It polls the profiling time of a command that it never
// flushed.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one to
// return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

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
