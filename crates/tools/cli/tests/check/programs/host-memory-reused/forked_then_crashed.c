// A faulty program, to test `sluice check`. Two forked processes change the source of a
// non-blocking write too early. One then calls `_exit` and the other crashes, which must lose
// neither finding.
//
// From the included helpers: `start` makes a context and the in-order `queue`. `WRITE` enqueues
// without blocking, and its last two arguments are an event to wait for and one to return.
// `REQUIRE` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `count` is how often it happens.

// error[host-memory-reused]: is changed
// count: 2
#include "common.h"
#include <sys/wait.h>

int main(void) {
  for (int child = 0; child < 2; child++) {
    if (fork() == 0) {
      start();
      int value = 1;
      WRITE(queue, new_buffer(4), &value, 4, NULL, NULL);
      value = 2;
      // ^ changed here
      child == 0 ? _exit(0) : (void)(*(volatile int *)NULL = 0);
    }
    int status;
    wait(&status);
    REQUIRE(child == 0 ? status == 0 : WTERMSIG(status) == SIGSEGV);
  }
  puts("done");
}
