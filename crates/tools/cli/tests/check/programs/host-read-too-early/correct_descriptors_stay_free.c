// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. A loop that uses that page makes it fall back on
// hardware breakpoints, which must not take the program's next file descriptor.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `REQUIRE` asserts success. `READ_RESULTS` enqueues a non-blocking read into `page.results`, which
// shares its page with the other fields of `page`.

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
