// A program in which `sluice check` must find no mistake. There is no device queue, so the enqueue
// fails, and the parent does its child's work.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `LAUNCH` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return. `build` returns the kernel named `run`.
//
// For the test runner: `unchecked` is what the checker must say that it could not check.

// unchecked: no child of `run` could run
#include "common.h"

static const char *source =
    "kernel void run(global int *out) {"
    "  if (enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ ++*out; }))"
    "    ++*out;"
    "}";

int main(void) {
  start();
  cl_kernel kernel = build(source, "-cl-std=CL2.0");
  cl_mem out = new_buffer(4);
  ARG(kernel, 0, out);
  LAUNCH(queue, kernel, 1, NULL, NULL);
  return done();
}
