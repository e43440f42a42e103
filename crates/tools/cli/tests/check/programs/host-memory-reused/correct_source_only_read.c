// A program in which `sluice check` must find no mistake. It reads the sources of non-blocking
// writes while they are pending, but changes none.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `WRITE` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `REQUIRE` asserts success.

#include "common.h"

int main(void) {
  start();
  static const int constant[2] = {5, 6};
  char text[] = "sent twice\n";
  WRITE(queue, new_buffer(sizeof constant), constant, sizeof constant, NULL, NULL);
  WRITE(queue, new_buffer(sizeof text), text, sizeof text, NULL, NULL);
  WRITE(other, new_buffer(sizeof text), text, sizeof text, NULL, NULL);
  REQUIRE(write(1, text, strlen(text)) == 11 && constant[1] == 6);
  return done();
}
