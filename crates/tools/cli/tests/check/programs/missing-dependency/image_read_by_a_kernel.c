// A faulty program, to test `sluice check`. A kernel reads an image, half of which another queue
// fills in no order.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success. `build` returns the kernel named
// `run`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: the same bytes of `from`
#include "common.h"

static const char *source = "kernel void run(read_only image2d_t from, global int4 *to) {"
                            "  *to = read_imagei(from, (int2)0);"
                            "}";

int main(void) {
  start();
  cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
  cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
  cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, NULL), to = new_buffer(16);
  cl_kernel kernel = build(source, "");
  ARG(kernel, 0, image), ARG(kernel, 1, to);
  // The halves do not race with each other.
  size_t left[3] = {0}, right[3] = {4}, half[3] = {4, 8, 1};
  CL(clEnqueueFillImage(queue, image, (int[4]){1}, right, half, 0, NULL, NULL));
  CL(clEnqueueFillImage(other, image, (int[4]){2}, left, half, 0, NULL, NULL));
  // ^ on another queue
  LAUNCH(queue, kernel, 1, NULL, NULL);
  return done();
}
