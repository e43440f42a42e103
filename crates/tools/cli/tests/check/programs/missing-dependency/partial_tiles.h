// For tests of whether `sluice check` can tell which bytes a kernel writes. These kernels fill
// `count` columns of some rows by tiles of 16, the last of which is partial.
//
// From the included helpers: `queue` and `other` are in-order queues. `CL` asserts success. `build`
// returns the kernel named `run`.
#pragma once
#include "common.h"

static const char *const fillers[] = {
    "int base = get_group_id(0) * 16, at = get_local_id(0);"
    "if (at < min(16, count - base)) a[first + base + at] = 1;",

    "int base = get_group_id(0) * 16;"
    "for (int at = 0; at < 16; at++) if (base + at < count) a[first + at + base] = 1;",

    "for (int base = 0; base < count; base += 16)"
    "  for (int at = 0; at < min(16, count - base); at++) a[first + base + at] = 1;",

    "int base = get_group_id(0) * 16;"
    "for (int row = 0; row < 4; row++)"
    "  for (int at = get_local_id(0); at < min(16, count - base); at += 16)"
    "    a[row * 256 + first + base + at] = 1;",

    "local int tile[16];"
    "int base = get_group_id(0) * 16;"
    "tile[get_local_id(0)] = 1;"
    "barrier(CLK_LOCAL_MEM_FENCE);"
    "event_t copied = async_work_group_copy(a + first + base, tile, clamp(count - base, 0, 16), 0);"
    "wait_group_events(1, &copied);",
};

// Runs each on two unordered parts of 100 columns, the second of which starts at `second`.
static inline void fill_two_parts(int second) {
  for (size_t filler = 0; filler < sizeof fillers / sizeof *fillers; filler++) {
    char source[512];
    snprintf(source, sizeof source, "kernel void run(global int *a, int first, int count) { %s }",
             fillers[filler]);
    cl_kernel kernel = build(source, "");
    cl_mem buffer = new_buffer(4096);
    size_t items = 160, group = 16;
    for (int first = 0, count = 100; first <= second; first += second) {
      ARG(kernel, 0, buffer), ARG(kernel, 1, first), ARG(kernel, 2, count);
      CL(clEnqueueNDRangeKernel(first ? queue : other, kernel, 1, NULL, &items, &group, 0, NULL,
                                NULL));
    }
  }
}
