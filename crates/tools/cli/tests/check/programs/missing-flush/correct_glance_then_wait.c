// A program in which `sluice check` must find no mistake. It asks for an unflushed command's status
// a few times, and then waits properly.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` and `REQUIRE` assert success. `STATUS` queries an event's status.

#include "common.h"

int main(void) {
  start();
  cl_event filled;
  cl_int status;
  FILL(queue, new_buffer(64), 64, NULL, &filled);
  for (int glance = 0; glance < 3; glance++)
    STATUS(filled, status);
  CL(clWaitForEvents(1, &filled));
  STATUS(filled, status);
  REQUIRE(status == CL_COMPLETE);
  return done();
}
