// A program in which `sluice check` must find no mistake. Two unordered launches write adjacent
// parts of a buffer, by loops whose test is `!=`.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `LAUNCH_TWO_PARTS(source, items, value)` launches the kernel on two queues, with `first` at 0 and
// at 50, and `value` as its third argument.
//
// For the test runner: `unchecked` is what the checker must say that it could not check.

// unchecked: nothing
#include "two_parts.h"

static const char *source = "kernel void run(global int *a, int first, int count) {"
                            "  for (int at = 0; at != count; at += 5) a[first + at] = 1;"
                            "  for (int at = count; at != 0; at--) a[first + at - 1] += 1;"
                            "  for (int at = 50; at != count; at++) a[first + at] = 2;"
                            "}";

int main(void) {
  start();
  LAUNCH_TWO_PARTS(source, 1, 50);
  return done();
}
