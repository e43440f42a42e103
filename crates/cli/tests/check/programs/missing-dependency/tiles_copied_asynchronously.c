// error[missing-dependency]: two launches of kernel `run`, which touch the same bytes of `a`
#include "common.h"

static const char *source = "kernel void run(global int *a, int first, int count) {"
                            "  local int tile[64];"
                            "  tile[get_local_id(0)] = first;"
                            "  barrier(CLK_LOCAL_MEM_FENCE);"
                            "  event_t copied = async_work_group_copy(a + first, tile, count, 0);"
                            "  wait_group_events(1, &copied);"
                            "}";

int main(void) {
  start();
  cl_kernel kernel = build(source, "");
  cl_mem buffer = new_buffer(1024);
  for (int first = 0, count = 51; first < 100; first += 50) {
    ARG(kernel, 0, buffer), ARG(kernel, 1, first), ARG(kernel, 2, count);
    LAUNCH(first ? queue : other, kernel, 64, NULL, NULL);
    // ^ writes bytes 200 to 203
  }
  return done();
}
