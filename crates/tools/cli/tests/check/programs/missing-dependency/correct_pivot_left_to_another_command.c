// A program in which `sluice check` must find no mistake. A kernel writes every element but one,
// the pivot, which another queue reads in no order.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert
// success. `build` returns the kernel named `run`.
//
// For the test runner: `unchecked` is what the checker must say that it could not check.

// unchecked: nothing
#include "common.h"

static const char *sources[] = {
    SOURCE(kernel void run(global int *a, int pivot) {
      int at = get_global_id(0);
      if (at != pivot)
        a[at] -= a[pivot];
    }),
    SOURCE(kernel void run(global int *a, int pivot) {
      if (pivot == get_global_id(0))
        return;
      a[get_global_id(0)] = 1;
    }),
    SOURCE(kernel void run(global int *a, int pivot) {
      for (int at = 0; at < 64; at++)
        if (at != pivot && at != 3)
          a[at] = 1;
    }),
};

int main(void) {
  start();
  for (int index = 0, pivot = 20, value; index < 3; index++) {
    cl_kernel kernel = build(sources[index], "");
    cl_mem buffer = new_buffer(256);
    ARG(kernel, 0, buffer), ARG(kernel, 1, pivot);
    LAUNCH(other, kernel, index == 2 ? 1 : 64, NULL, NULL);
    CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 4 * pivot, 4, &value, 0, NULL, NULL));
    REQUIRE(value == 0x07070707);
  }
  return done();
}
