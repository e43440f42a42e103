// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. Here that page is of the live stack, and meanwhile the
// program handles signals and faults, and forks.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. `CL` and `REQUIRE` assert success.

#include "common.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>

static sigjmp_buf recovery;
static volatile int rang;

static void recover(int signal) { siglongjmp(recovery, 1); }
static void ring(int signal) { rang = write(1, "ring\n", 5); }

int main(void) {
  start();
  int result[2], status;
  READ(queue, new_buffer(8), result, 8, NULL, NULL);

  struct sigaction action = {.sa_handler = ring};
  sigfillset(&action.sa_mask);
  sigaction(SIGALRM, &action, NULL);
  ualarm(1000, 0);
  while (!rang)
    usleep(1000);

  if (fork() == 0)
    _exit(3);
  REQUIRE(wait(&status) > 0 && WEXITSTATUS(status) == 3 && system("true") == 0);

  signal(SIGSEGV, recover);
  if (!sigsetjmp(recovery, 1)) {
    CL(clFlush(queue));
    REQUIRE(*(volatile int *)NULL);
  }
  REQUIRE(rang == 5 && signal(SIGSEGV, SIG_DFL) == recover);
  return done();
}
