// error[missing-dependency]: two launches of kernel `run`, which touch the same bytes of `a`
#include "common.h"

static const char *source = "kernel void run(global int *a, int first, int pivot) {"
                            "  for (int at = 0; at < 51; at++)"
                            "    if (at != pivot) a[first + at] = 1;"
                            "}";

int main(void) {
  start();
  cl_kernel kernel = build(source, "");
  cl_mem buffer = new_buffer(1024);
  for (int first = 0, pivot = 3; first < 100; first += 50) {
    ARG(kernel, 0, buffer), ARG(kernel, 1, first), ARG(kernel, 2, pivot);
    LAUNCH(first ? queue : other, kernel, 1, NULL, NULL);
    // ^ writes bytes 200 to 203
  }
  return done();
}
