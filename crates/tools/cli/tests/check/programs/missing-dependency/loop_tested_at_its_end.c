// A faulty program, to test `sluice check`. Two unordered launches write parts of a buffer that
// overlap by one element, by a `do` loop.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `LAUNCH_TWO_PARTS(source, items, value)` launches the kernel on two queues, with `first` at 0 and
// at 50, and `value` as its third argument.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: two launches of kernel `run`, which touch the same bytes of `a`
#include "two_parts.h"

static const char *source = "kernel void run(global int *a, int first, int count) {"
                            "  int at = get_global_id(0);"
                            "  if (count > at)"
                            "    do a[first + at] = 1; while ((at += 16) < count);"
                            "}";

int main(void) {
  start();
  LAUNCH_TWO_PARTS(source, 16, 51);
  // ^ writes bytes 200 to 203
  return done();
}
