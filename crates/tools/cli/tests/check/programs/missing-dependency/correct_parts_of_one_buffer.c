// A program in which `sluice check` must find no mistake. Two unordered launches write disjoint
// parts of one buffer, with each of several ways to compute an index.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `CL` asserts success. `build` returns the kernel named `run`.

#include "common.h"

int main(void) {
  start();
  // Each of these touches its own part, given the ids from 0 or from 64, and `part` as 0 or 1.
  const char *bodies[] = {
      "a[get_global_id(0)] = 1;",
      "int i = get_global_id(0); a[i] += 1;",
      "uint i = get_global_id(0); vstore4((int4)1, i, a);",
      "int i = get_global_id(0) - get_global_offset(0); if (i < n) a[part * n + i] = 1;",
      "size_t i = get_local_id(0) + get_group_id(0) * get_local_size(0); a[2 * i + part] = 1;",
      "for (int i = get_local_id(0); i < n; i += 16) a[part * n + i] = 1;",
      "for (int y = 0; y < 4; y++) a[y * 128 + get_global_id(0)] = 1;",
      "if (part) a[0] = 1; else a[1] = 2;",
  };
  for (size_t body = 0; body < sizeof bodies / sizeof *bodies; body++) {
    char source[256];
    sprintf(source, "kernel void run(global int *a, int part, int n) { %s }", bodies[body]);
    cl_kernel kernel = build(source, "");
    cl_mem buffer = new_buffer(4096);
    int n = 50;
    for (int part = 0; part < 2; part++) {
      size_t first = 64 * part, items = 64, group = 16;
      ARG(kernel, 0, buffer), ARG(kernel, 1, part), ARG(kernel, 2, n);
      CL(clEnqueueNDRangeKernel(part ? queue : other, kernel, 1, &first, &items, &group, 0, 0, 0));
    }
  }
  return done();
}
