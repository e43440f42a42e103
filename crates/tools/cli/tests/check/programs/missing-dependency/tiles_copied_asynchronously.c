// A faulty program, to test `sluice check`. Two unordered launches write parts of a buffer that
// overlap by one element, by `async_work_group_copy`.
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
                            "  local int tile[64];"
                            "  tile[get_local_id(0)] = first;"
                            "  barrier(CLK_LOCAL_MEM_FENCE);"
                            "  event_t copied = async_work_group_copy(a + first, tile, count, 0);"
                            "  wait_group_events(1, &copied);"
                            "}";

int main(void) {
  start();
  LAUNCH_TWO_PARTS(source, 64, 51);
  // ^ writes bytes 200 to 203
  return done();
}
