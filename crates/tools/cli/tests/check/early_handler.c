// A library to test `sluice check`, whose constructor runs before that of the checker's preloaded
// layer. It starts a thread, and sets a signal handler by `ssignal`, which the layer does not
// intercept. The checker must cope with both, and report that the thread uses the target of a
// non-blocking read too early.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `REQUIRE` asserts success. `spawn` starts a thread. `READ_RESULTS` enqueues a non-blocking read
// into `page.results`, which shares its page with the other fields of `page`. `pass_note` has
// system calls read and write that page.
#include "host-read-too-early/page.h"

static sem_t asked;
static pthread_t helper;

static void count(int signal) { page.count += pass_note(); }

static void *peek(void *unused) {
  sem_wait(&asked);
  raise(SIGWINCH);
  return (void *)(long)page.results[20];
}

__attribute__((constructor)) static void prepare(void) {
  sem_init(&asked, 0, 0);
  ssignal(SIGWINCH, count);
  helper = spawn(peek, NULL);
}

int main(void) {
  start();
  READ_RESULTS(results_buffer());
  raise(SIGWINCH);
  sem_post(&asked);
  pthread_join(helper, NULL);
  REQUIRE(page.count == 2);
  return done();
}
