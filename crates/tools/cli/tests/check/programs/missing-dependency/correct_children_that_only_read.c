// A program in which `sluice check` must find no mistake. Two unordered launches share a buffer,
// which only their child kernels use, and only to read.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `build` returns the kernel named `run`.
//
// For the test runner: `only on` names the one driver to test.

// only on: sluice
#include "common.h"

static const char *source = "kernel void run(global int *in, global int *out) {"
                            "  enqueue_kernel(get_default_queue(), 0, ndrange_1D(1),"
                            "                 ^{ *out = *in; });"
                            "}";

int main(void) {
  start();
  new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_ON_DEVICE |
            CL_QUEUE_ON_DEVICE_DEFAULT);
  cl_kernel kernel = build(source, "-cl-std=CL2.0");
  cl_mem in = new_buffer(4), outs[] = {new_buffer(4), new_buffer(4)};
  for (int i = 0; i < 2; i++) {
    ARG(kernel, 0, in), ARG(kernel, 1, outs[i]);
    LAUNCH(i ? queue : other, kernel, 1, NULL, NULL);
  }
  return done();
}
