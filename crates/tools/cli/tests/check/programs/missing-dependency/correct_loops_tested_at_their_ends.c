// A program in which `sluice check` must find no mistake. Two unordered launches write adjacent
// parts of a buffer, by asynchronous copies and a `do` loop.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `LAUNCH_TWO_PARTS(source, items, value)` launches the kernel on two queues, with `first` at 0 and
// at 50, and `value` as its third argument.

#include "two_parts.h"

static const char *source = "kernel void run(global int *a, int first, int count) {"
                            "  local int tile[64];"
                            "  event_t copied = async_work_group_copy(tile, a + first, count, 0);"
                            "  wait_group_events(1, &copied);"
                            "  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
                            "  copied = async_work_group_strided_copy(a + first, tile, 25, 2, 0);"
                            "  wait_group_events(1, &copied);"
                            "  int at = get_local_id(0);"
                            "  if (at < count)"
                            "    do a[first + at] += 1; while ((at += 64) < count);"
                            "}";

int main(void) {
  start();
  LAUNCH_TWO_PARTS(source, 64, 50);
  return done();
}
