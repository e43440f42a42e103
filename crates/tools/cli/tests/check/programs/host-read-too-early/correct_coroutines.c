// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. A small coroutine runs on an array of `main`, above a
// live frame whose variable is such a target. A signal handler then switches to it, and back.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `READ` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert
// success. `pass_note` has system calls read and write the global `page`.

#include "page.h"
#include <ucontext.h>

static ucontext_t caller, coroutine;
static cl_mem buffer;

static void run_coroutine(void) {
  for (;;) {
    int own[8];
    READ(other, buffer, own, sizeof own, NULL, NULL);
    page.count += pass_note();
    CL(clFinish(other));
    REQUIRE(own[7] == 0x07070707);
    swapcontext(&coroutine, &caller);
  }
}

static void preempt(int signal) { swapcontext(&caller, &coroutine); }

static void work(void) {
  int results[8];
  READ(queue, buffer, results, sizeof results, NULL, NULL);
  swapcontext(&caller, &coroutine);
  signal(SIGUSR1, preempt);
  raise(SIGUSR1);
  CL(clFinish(queue));
  REQUIRE(results[7] == 0x07070707 && page.count == 2);
}

int main(void) {
  struct {
    char below[64 << 10], stack[8 << 10];
  } memory = {0};
  start();
  buffer = results_buffer();
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
  makecontext(&coroutine, run_coroutine, 0);
  work();
  for (size_t at = 0; at < sizeof memory.below; at++)
    REQUIRE(memory.below[at] == 0);
  return done();
}
