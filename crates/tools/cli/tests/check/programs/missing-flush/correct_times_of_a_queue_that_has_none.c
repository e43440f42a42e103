// A program in which `sluice check` must find no mistake. It keeps asking for an unflushed
// command's profiling time, on a queue that records none. That cannot be a wait.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `REQUIRE` asserts success.

#include "common.h"

int main(void) {
  start();
  cl_event filled;
  cl_ulong end;
  FILL(queue, new_buffer(64), 64, NULL, &filled);
  for (int turn = 0; turn < 100; turn++)
    REQUIRE(clGetEventProfilingInfo(filled, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL) ==
            CL_PROFILING_INFO_NOT_AVAILABLE);
  return done();
}
