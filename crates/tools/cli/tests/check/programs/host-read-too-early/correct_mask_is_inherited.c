// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. So it needs some signals unblocked. Yet a thread that
// blocks every signal must see them blocked, as must its threads and child processes.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `REQUIRE` asserts success. `spawn` starts a thread. `READ_RESULTS` enqueues a non-blocking read
// into `page.results`, which shares its page with the other fields of `page`. `pass_note` has
// system calls read and write that page. `block_all` blocks every signal.

#include "page.h"
#include <spawn.h>

static void *look(void *unused) {
  REQUIRE(is_blocked(SIGSEGV) && is_blocked(SIGSYS) && is_blocked(SIGTRAP) && pass_note());
  page.count++;
  return NULL;
}

static void expect_success(pid_t child) {
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  look(NULL);
}

int main(int count, char **words) {
  if (count > 1)
    return look(NULL) != NULL;
  char *again[] = {words[0], "again", NULL};
  block_all();
  start();
  READ_RESULTS(results_buffer());
  look(NULL);
  pthread_join(spawn(look, NULL), NULL);
  pid_t child = fork();
  if (child == 0)
    _exit(look(NULL) != NULL);
  expect_success(child);
  if ((child = vfork()) == 0)
    _exit(execv(again[0], again));
  expect_success(child);
  REQUIRE(posix_spawn(&child, again[0], NULL, NULL, again, environ) == 0);
  expect_success(child);
  REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, 8) == -1 && errno == EFAULT);
  REQUIRE(page.count == 5);
  return done();
}
