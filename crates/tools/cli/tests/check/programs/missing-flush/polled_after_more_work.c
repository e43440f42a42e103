// A faulty program, to test `sluice check`. It polls the status of a command that it never flushed,
// with another enqueue after the first poll.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `STATUS` queries an event's status.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-flush]: polls a command that it never flushed
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(64);
  cl_event filled;
  cl_int status;
  FILL(queue, buffer, 64, NULL, &filled);
  STATUS(filled, status);
  FILL(queue, buffer, 64, NULL, NULL);
  for (; status != CL_COMPLETE; usleep(100))
    STATUS(filled, status);
  // ^ polled here
  return done();
}
