// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. It single-steps the accesses to that page that it
// allows. This program single-steps itself, with the processor's trap flag, and must get its own
// traps.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `REQUIRE` asserts success. `READ_RESULTS` enqueues a non-blocking read into `page.results`, which
// shares its page with the other fields of `page`. `handle` installs a signal handler.
//
// For the test runner: `needs: keys` asks for memory protection keys; `only on` names the one
// driver to test.

// needs: keys
// only on: sluice
#include "page.h"
#include <ucontext.h>

static void count_step(int signal, siginfo_t *info, void *context) {
  if (++page.count == 5)
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~0x100;
}

int main(void) {
  start();
  handle(SIGTRAP, count_step, 0);
  READ_RESULTS(results_buffer());
  __asm__ volatile("pushfq; orq $0x100, (%rsp); popfq; .rept 8; nop; .endr");
  REQUIRE(page.count == 5);
  return done();
}
