// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. Meanwhile a signal handler must run on the stack that
// it asked for, and the program must see its own settings.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `CL` and `REQUIRE` assert success. `READ_RESULTS` enqueues a non-blocking read into
// `page.results`, which shares its page with the other fields of `page`. `pass_note` has system
// calls read and write that page. `handle` installs a signal handler. `block_all` blocks every
// signal.

#include "page.h"

static char spare[32 << 10];
static char *main_stack;

static int is_on_spare(void) {
  char *here = __builtin_frame_address(0);
  stack_t seen;
  REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == spare && seen.ss_size == sizeof spare);
  int is_within = here > spare && here < spare + sizeof spare;
  REQUIRE(is_within == (seen.ss_flags == SS_ONSTACK));
  REQUIRE(is_within || (here < main_stack && here > main_stack - (1 << 20)));
  return is_within;
}

static void on_spare(int signal, siginfo_t *info, void *context) {
  stack_t none = {.ss_flags = SS_DISABLE};
  REQUIRE(is_on_spare() && sigaltstack(&none, NULL) == -1 && errno == EPERM);
  REQUIRE(is_blocked(SIGTRAP) && info->si_value.sival_int == 42 && pass_note());
  page.count += 1;
}

static void on_own(int signal) {
  REQUIRE(!is_on_spare() && is_blocked(SIGUSR2) && !is_blocked(SIGTRAP) && pass_note());
  sigqueue(getpid(), SIGUSR1, (union sigval){42});
  page.count += 10;
}

int main(void) {
  // Only this thread takes the signals, since the driver's inherit its mask.
  sigset_t none;
  sigemptyset(&none);
  block_all();
  start();
  cl_mem buffer = results_buffer();
  READ_RESULTS(buffer);
  CL(clFinish(queue));
  pthread_sigmask(SIG_SETMASK, &none, NULL);

  main_stack = __builtin_frame_address(0);
  READ_RESULTS(buffer);
  stack_t old;
  REQUIRE(sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, &old) == 0);
  REQUIRE(old.ss_flags == SS_DISABLE || old.ss_sp != NULL);
  handle(SIGUSR1, on_spare, SA_ONSTACK);
  signal(SIGUSR2, on_own);
  // The later turns come with nothing to watch.
  for (int turn = 1; turn <= 20; turn++) {
    raise(SIGUSR2);
    REQUIRE(page.count == 11 * turn && !is_on_spare() && !is_blocked(SIGUSR2));
    struct sigaction seen;
    REQUIRE(sigaction(SIGUSR2, NULL, &seen) == 0 && seen.sa_handler == on_own);
    REQUIRE(!(seen.sa_flags & (SA_ONSTACK | SA_SIGINFO)) && !sigismember(&seen.sa_mask, SIGINT));
    if (turn == 3)
      CL(clFinish(queue));
  }
  return done();
}
