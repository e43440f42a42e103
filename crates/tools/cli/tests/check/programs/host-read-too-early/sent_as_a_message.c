// A faulty program, to test `sluice check`. It passes part of the target of a non-blocking read to
// `sendmsg` too early, by way of an `iovec`.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `REQUIRE` asserts success. `READ_RESULTS` enqueues a non-blocking read into `page.results`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[host-read-too-early]: is read
#include "page.h"
#include <sys/socket.h>

int main(void) {
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  start();
  READ_RESULTS(results_buffer());
  struct iovec part = {page.results + 20, 4};
  REQUIRE(sendmsg(ends[0], &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, 0) == 4);
  // ^ read here
  return done();
}
