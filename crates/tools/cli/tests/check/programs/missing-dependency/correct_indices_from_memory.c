// A program in which `sluice check` must find no mistake. Of two unordered launches, one writes the
// even elements and the other the odd ones, by indices that they load from memory.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `build` returns the kernel named `run`.
//
// For the test runner: `unchecked` is what the checker must say that it could not check.

// unchecked: not known which bytes
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build(SOURCE(kernel void run(global int *out, global int *places) {
                             out[places[get_global_id(0)]] = 1;
                           }),
                           "");
  cl_mem out = new_buffer(8 * sizeof(int));
  for (int i = 0; i < 2; i++) {
    int own[] = {i, i + 2, i + 4, i + 6};
    cl_mem places = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof own, own, NULL);
    ARG(kernel, 0, out), ARG(kernel, 1, places);
    LAUNCH(i ? queue : other, kernel, 4, NULL, NULL);
  }
  return done();
}
