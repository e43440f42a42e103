// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. A signal handler uses that page, and jumps out of
// sleeps and system calls at any point.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `CL` and `REQUIRE` assert success. `READ_RESULTS` enqueues a non-blocking read into
// `page.results`, which shares its page with the other fields of `page`. `handle` installs a signal
// handler. `block_all` blocks every signal. `tick_every` sets the period of `SIGALRM`, in
// microseconds.

#include "page.h"

static sigjmp_buf timeout;
static volatile sig_atomic_t is_armed;

static void give_up(int signal, siginfo_t *info, void *context) {
  page.count++;
  if (is_armed) {
    is_armed = 0;
    siglongjmp(timeout, 1);
  }
}

int main(void) {
  sigset_t none;
  sigemptyset(&none);
  block_all();
  start();
  cl_mem buffer = results_buffer();
  READ_RESULTS(buffer);
  CL(clFinish(queue));
  pthread_sigmask(SIG_SETMASK, &none, NULL);
  handle(SIGALRM, give_up, 0);
  tick_every(3000);
  for (volatile int turn = 0; turn < 100; turn++) {
    READ_RESULTS(buffer);
    if (!sigsetjmp(timeout, 1))
      for (is_armed = 1;;)
        turn % 2 ? usleep(10) : getppid();
    REQUIRE(!is_blocked(SIGALRM) && !is_blocked(SIGTRAP));
    CL(clFinish(queue));
  }
  tick_every(0);
  return done();
}
