// A faulty program, to test `sluice check`. Two unordered launches write parts of a buffer that
// overlap, since their loop steps over the value at which it would stop.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `LAUNCH_TWO_PARTS(source, items, value)` launches the kernel on two queues, with `first` at 0 and
// at 50, and `value` as its third argument.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: two launches of kernel `run`, which touch the same bytes of `a`
#include "two_parts.h"

static const char *source = "kernel void run(global int *a, int first, int stop) {"
                            "  for (int at = 0; at != stop && at < 60; at += 2) a[first + at] = 1;"
                            "}";

int main(void) {
  start();
  LAUNCH_TWO_PARTS(source, 1, 25);
  // ^ writes bytes 200 to 203
  return done();
}
