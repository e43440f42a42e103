// A program in which `sluice check` must find no mistake. Two unordered launches write disjoint
// sub-buffers of one buffer.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `build` returns the kernel named `run`.

#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build("kernel void run(global int *a) { a[a[0] & 1023] = 1; }", "");
  cl_mem whole = new_buffer(8192);
  for (int i = 0; i < 2; i++) {
    cl_mem part = sub_buffer(whole, i * 4096, 4096);
    ARG(kernel, 0, part);
    LAUNCH(i ? queue : other, kernel, 1, NULL, NULL);
  }
  return done();
}
