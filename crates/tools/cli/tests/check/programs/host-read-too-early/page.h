// Helpers for the tests of how `sluice check` watches host memory, which is by protecting whole
// pages and handling the faults. `page` holds the target of a non-blocking read and, as a linker
// may lay them out, other variables that a correct program is free to use. The rest is for signals.
//
// From the included helpers: `READ` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `REQUIRE` asserts success.
#pragma once
#define _GNU_SOURCE
#include "common.h"
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static struct {
  _Alignas(4096) int results[64];
  volatile sig_atomic_t count;
  char note[8];
} page;

#define READ_RESULTS(buffer) READ(queue, buffer, page.results, sizeof page.results, NULL, NULL)

static inline cl_mem results_buffer(void) { return new_buffer(sizeof page.results); }

// Installs a handler, which runs with every signal blocked.
static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags) {
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  sigfillset(&action.sa_mask);
  REQUIRE(sigaction(signal, &action, NULL) == 0);
}

static inline void tick_every(int microseconds) {
  struct timeval period = {0, microseconds};
  REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0);
}

static inline void block_all(void) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static inline int is_blocked(int signal) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  return sigismember(&blocked, signal);
}

// Sends `page.note` through a pipe and back, so that system calls read and write the page.
// Returns whether it could.
static inline int pass_note(void) {
  int ends[2];
  return pipe(ends) == 0 && write(ends[1], page.note, 8) == 8 && read(ends[0], page.note, 8) == 8 &&
         close(ends[0]) == 0 && close(ends[1]) == 0;
}
