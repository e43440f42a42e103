// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. The program has its own handlers for the very signals
// that this relies on.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `REQUIRE` asserts success. `READ_RESULTS` enqueues a non-blocking read into `page.results`, which
// shares its page with the other fields of `page`. `pass_note` has system calls read and write that
// page. `handle` installs a signal handler.

#include "page.h"
#include <sys/mman.h>
#include <ucontext.h>

static sigjmp_buf recovery;
static char *guarded, spare[32 << 10];

static void open_or_recover(int signal, siginfo_t *info, void *context) {
  REQUIRE(pass_note());
  page.count++;
  if (info->si_addr != guarded)
    siglongjmp(recovery, 1);
  mprotect(guarded, 4096, PROT_READ | PROT_WRITE);
}

static void count(int signal, siginfo_t *info, void *context) { page.count++; }

static void skip(int signal, siginfo_t *info, void *context) {
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
  page.count++;
}

static int overflow(int depth) {
  volatile char room[64 << 10];
  room[0] = depth;
  return depth < 0 ? 0 : overflow(depth + 1) + room[0];
}

int main(void) {
  sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
  start();
  handle(SIGSEGV, open_or_recover, SA_ONSTACK);
  handle(SIGTRAP, count, 0);
  guarded = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  READ_RESULTS(results_buffer());
  handle(SIGSYS, count, SA_RESETHAND);
  handle(SIGILL, skip, 0);

  *(volatile char *)guarded = 1;
  __asm__ volatile("int3");
  __asm__ volatile("ud2");
  raise(SIGSYS);
  REQUIRE(page.count == 4 && signal(SIGSYS, SIG_IGN) == SIG_DFL && raise(SIGSYS) == 0);
  if (!sigsetjmp(recovery, 1))
    overflow(0);
  REQUIRE(page.count == 5 && !is_blocked(SIGSEGV) && pass_note());

  // One that is blocked stays pending.
  sigset_t trap;
  int taken;
  sigemptyset(&trap);
  sigaddset(&trap, SIGTRAP);
  pthread_sigmask(SIG_BLOCK, &trap, NULL);
  raise(SIGTRAP);
  REQUIRE(pass_note() && sigwait(&trap, &taken) == 0 && taken == SIGTRAP && page.count == 5);
  return done();
}
