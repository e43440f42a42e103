// A program in which `sluice check` must find no mistake. A native kernel and a read use one buffer
// in no order. The native kernel only reads, which the checker cannot know.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `READ` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert
// success.
//
// For the test runner: `unchecked` is what the checker must say that it could not check.

// unchecked: not known which bytes
#include "common.h"

static void peek(void *block) { REQUIRE(**(int **)block == 0x07070707); }

int main(void) {
  start();
  int value;
  cl_mem buffer = new_buffer(4), argument = buffer;
  const void *place = &argument;
  READ(queue, buffer, &value, 4, NULL, NULL);
  CL(clEnqueueNativeKernel(other, peek, &argument, sizeof argument, 1, &buffer, &place, 0, NULL,
                           NULL));
  return done();
}
