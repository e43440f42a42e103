// For tests of whether `sluice check` can tell which bytes a kernel writes: two launches on
// different queues, with no event between them, write parts of one buffer.
//
// From the included helpers: `queue` and `other` are in-order queues. `LAUNCH` enqueues without
// blocking, and its last two arguments are an event to wait for and one to return. `build` returns
// the kernel named `run`.
#pragma once
#include "common.h"

// Builds `run(a, first, third)`, and launches it with `first` at 0 and at 50, in no order.
#define LAUNCH_TWO_PARTS(source, items, value)                                                     \
  do {                                                                                             \
    cl_kernel kernel = build(source, "");                                                          \
    cl_mem buffer = new_buffer(1024);                                                              \
    for (int first = 0, third = (value); first < 100; first += 50) {                               \
      ARG(kernel, 0, buffer), ARG(kernel, 1, first), ARG(kernel, 2, third);                        \
      LAUNCH(first ? queue : other, kernel, items, NULL, NULL);                                    \
    }                                                                                              \
  } while (0)
