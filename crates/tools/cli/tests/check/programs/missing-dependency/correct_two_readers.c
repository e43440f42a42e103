// A program in which `sluice check` must find no mistake. Two unordered launches read a buffer that
// is not `const`, and share a counter that they change only atomically.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `build` returns the kernel named `run`.

#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build(SOURCE(kernel void run(global int *in, global int *out, global int *n) {
                             out[atomic_inc(n) & 63] = in[get_global_id(0)];
                           }),
                           "");
  cl_mem in = new_buffer(256), counter = new_buffer(4), outs[] = {new_buffer(256), new_buffer(256)};
  ARG(kernel, 0, in), ARG(kernel, 2, counter);
  for (int i = 0; i < 2; i++) {
    ARG(kernel, 1, outs[i]);
    LAUNCH(i ? queue : other, kernel, 64, NULL, NULL);
  }
  return done();
}
