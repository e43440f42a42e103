// The loop makes the layer fall back on breakpoints.
#include "page.h"

int main(void) {
  start();
  cl_mem buffer = results_buffer();
  int lowest = dup(0);
  close(lowest);
  READ_RESULTS(buffer);
  for (int turn = 0; turn < 200000; turn++) {
    page.count++;
    if (turn == 100000)
      REQUIRE(dup(0) == lowest);
  }
  return done();
}
