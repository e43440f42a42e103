// A faulty program, to test `sluice check`. A kernel reads a buffer that another queue writes, with
// only a flush and a sleep between them.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `WRITE` and `LAUNCH` enqueue without blocking, and their last two
// arguments are an event to wait for and one to return. `CL` asserts success. `build` returns the
// kernel named `run`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: kernel `run` and a write, which touch the same bytes of `in`
#include "common.h"

int main(void) {
  start();
  static int data[64];
  cl_kernel kernel = build("#include \"write_then_kernel.cl\"", "-I.");
  cl_mem in = new_buffer(256), out = new_buffer(256);
  ARG(kernel, 0, in), ARG(kernel, 1, out);
  WRITE(other, in, data, 256, NULL, NULL);
  // ^ the write is enqueued here, on another queue
  CL(clFlush(other));
  usleep(50000); // This hides the race, but orders nothing.
  LAUNCH(queue, kernel, 64, NULL, NULL);
  // ^ kernel `run` is enqueued here
  return done();
}
