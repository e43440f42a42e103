// A faulty program, to test `sluice check`. Two unordered launches write overlapping parts of a
// buffer. Neither writes all of it, so the checker must follow the division in the index.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `build` returns the kernel named `run`.
//
// For the test runner: `error` is the expected report; `only on` names the one driver to test.

// error[missing-dependency]: two launches of kernel `run`
// only on: sluice
#include "common.h"

static const char *source = "kernel void run(global int *image, int width) {"
                            "  int id = get_global_id(0);"
                            "  image[id / width * 16 + id % width] = id;"
                            "}";

int main(void) {
  start();
  cl_kernel kernel = build(source, "");
  cl_mem image = new_buffer(16 * 16 * sizeof(int));
  for (int width = 4; width <= 8; width += 4) {
    ARG(kernel, 0, image), ARG(kernel, 1, width);
    LAUNCH(width == 4 ? queue : other, kernel, 32, NULL, NULL);
  }
  return done();
}
