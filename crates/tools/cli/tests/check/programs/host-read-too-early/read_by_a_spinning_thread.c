// A faulty program, to test `sluice check`. Another thread uses the target of a non-blocking read
// too early. It starts before OpenCL does, blocks every signal, and makes no call of any kind.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `spawn` starts a thread. `READ_RESULTS` enqueues a non-blocking read into `page.results`.
// `block_all` blocks every signal.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `needs: dispatch` asks for Linux's syscall user dispatch.

// error[host-read-too-early]: before the read is known
// needs: dispatch
#include "page.h"

static _Alignas(4096) _Atomic int step;

static void *peek(void *unused) {
  block_all();
  for (step = 1; step == 1;) {
  }
  return (void *)(long)page.results[0];
  // ^ here
}

int main(void) {
  pthread_t thread = spawn(peek, NULL);
  while (step == 0)
    usleep(100);
  start();
  READ_RESULTS(results_buffer());
  step = 2;
  pthread_join(thread, NULL);
  return done();
}
