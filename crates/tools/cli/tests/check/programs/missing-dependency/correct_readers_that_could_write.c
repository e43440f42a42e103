// A program in which `sluice check` must find no mistake. A kernel and a read use the buffer `in`
// in no order. The kernel keeps that pointer in an array, and would write through it only with
// another `mode`.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `READ` and `LAUNCH` enqueue without blocking, and their last two
// arguments are an event to wait for and one to return. `build` returns the kernel named `run`.
//
// For the test runner: `only on` names the one driver to test.

// only on: sluice
#include "common.h"

static const char *source = "kernel void run(global int *in, global int *out, int mode) {"
                            "  int i = get_global_id(0);"
                            "  global int *rows[] = {in, in + 8}, *to = mode ? in : out;"
                            "  to[i] = rows[out[i] & 1][i];"
                            "  switch (mode) {"
                            "    case 1: in[0] = 1; break;"
                            "    case 4: in[1] += 2; break;"
                            "    case 9: atomic_inc(in + 2);"
                            "  }"
                            "}";

int main(void) {
  start();
  cl_kernel kernel = build(source, "");
  int mode = 0, copy[16];
  cl_mem in = new_buffer(sizeof copy), out = new_buffer(8 * sizeof(int));
  ARG(kernel, 0, in), ARG(kernel, 1, out), ARG(kernel, 2, mode);
  LAUNCH(queue, kernel, 8, NULL, NULL);
  READ(other, in, copy, sizeof copy, NULL, NULL);
  return done();
}
