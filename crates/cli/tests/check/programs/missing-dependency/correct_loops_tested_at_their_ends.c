#include "common.h"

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
  cl_kernel kernel = build(source, "");
  cl_mem buffer = new_buffer(1024);
  for (int first = 0, count = 50; first < 100; first += count) {
    ARG(kernel, 0, buffer), ARG(kernel, 1, first), ARG(kernel, 2, count);
    LAUNCH(first ? queue : other, kernel, 64, NULL, NULL);
  }
  return done();
}
