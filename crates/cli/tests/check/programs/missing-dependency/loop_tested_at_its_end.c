// error[missing-dependency]: two launches of kernel `run`, which touch the same bytes of `a`
#include "common.h"

static const char *source = "kernel void run(global int *a, int first, int count) {"
                            "  int at = get_global_id(0);"
                            "  if (count > at)"
                            "    do a[first + at] = 1; while ((at += 16) < count);"
                            "}";

int main(void) {
  start();
  cl_kernel kernel = build(source, "");
  cl_mem buffer = new_buffer(1024);
  for (int first = 0, count = 51; first < 100; first += 50) {
    ARG(kernel, 0, buffer), ARG(kernel, 1, first), ARG(kernel, 2, count);
    LAUNCH(first ? queue : other, kernel, 16, NULL, NULL);
    // ^ writes bytes 200 to 203
  }
  return done();
}
