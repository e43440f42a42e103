// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. A timer's handler uses that page, and interrupts the
// program, its system calls and OpenCL.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert success. `READ_RESULTS` enqueues a
// non-blocking read into `page.results`, which shares its page with the other fields of `page`.
// `pass_note` has system calls read and write that page. `handle` installs a signal handler.
// `tick_every` sets the period of `SIGALRM`, in microseconds.

#include "page.h"

static void tick(int signal, siginfo_t *info, void *context) {
  int saved = errno;
  REQUIRE(info->si_signo == SIGALRM && pass_note());
  page.count++;
  errno = saved;
}

int main(void) {
  handle(SIGALRM, tick, SA_RESTART);
  start();
  cl_mem buffer = results_buffer();
  tick_every(2000);
  while (page.count < 300) {
    READ_RESULTS(buffer);
    REQUIRE(pass_note());
    usleep(page.count % 4 * 1000);
    CL(clFinish(queue));
    REQUIRE(page.results[63] == 0x07070707);
  }
  tick_every(0);
  return done();
}
