// A faulty program, to test `sluice check`. It polls the status of a command that it never flushed,
// while another thread keeps running.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `STATUS` queries an event's status. `spawn` starts a thread.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-flush]: polls a command that it never flushed
#include "common.h"

static void *tick(void *unused) {
  for (;;)
    usleep(10000);
}

int main(void) {
  start();
  spawn(tick, NULL);
  cl_event filled;
  FILL(queue, new_buffer(64), 64, NULL, &filled);
  // ^ the fill is enqueued here
  for (cl_int status = CL_QUEUED; status != CL_COMPLETE; usleep(100))
    STATUS(filled, status);
  // ^ polled here
  return done();
}
