// A program in which `sluice check` must find no mistake. Native kernels use the host memory of
// non-blocking transfers that come before and after them in their in-order queue.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` and `READ` enqueue without blocking, and their last two arguments are an event to
// wait for and one to return. `CL` and `REQUIRE` assert success.
//
// For the test runner: `unchecked` is what the checker must say that it could not check.

// unchecked: nothing
#include "common.h"

static int source[64], target[64], seen;

struct arguments {
  int turn;
  cl_mem buffer;
};

static void refill(void *block) {
  struct arguments *arguments = block;
  REQUIRE(*(int *)arguments->buffer == arguments->turn && target[0] == arguments->turn);
  source[0] = arguments->turn + 1;
}

static void note(void *nothing) { seen = nothing == NULL ? target[0] : -1; }

int main(void) {
  start();
  cl_mem buffer = new_buffer(sizeof source);
  for (int turn = 0; turn < 8; turn++) {
    struct arguments arguments = {turn, buffer};
    const void *place = &arguments.buffer;
    WRITE(queue, buffer, source, sizeof source, NULL, NULL);
    READ(queue, buffer, target, sizeof target, NULL, NULL);
    CL(clEnqueueNativeKernel(queue, refill, &arguments, sizeof arguments, 1, &buffer, &place, 0,
                             NULL, NULL));
  }
  REQUIRE(clEnqueueNativeKernel(queue, note, NULL, 4, 0, NULL, NULL, 0, NULL, NULL) ==
          CL_INVALID_VALUE);
  CL(clEnqueueNativeKernel(queue, note, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
  CL(clFinish(queue));
  REQUIRE(seen == 7);
  return done();
}
