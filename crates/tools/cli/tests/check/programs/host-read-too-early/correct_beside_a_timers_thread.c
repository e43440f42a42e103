// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. A timer's thread, which the C library starts by itself,
// uses that page too.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `REQUIRE` asserts success. `READ_RESULTS` enqueues a non-blocking read into `page.results`, which
// shares its page with the other fields of `page`. `pass_note` has system calls read and write that
// page.
//
// For the test runner: `unchecked` is what the checker must say that it could not check.

// unchecked: could not be watched
#include "page.h"
#include <time.h>

static sem_t rang;

static void ring(union sigval unused) {
  page.count += pass_note();
  sem_post(&rang);
}

int main(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = ring};
  sem_init(&rang, 0, 0);
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  start();
  READ_RESULTS(results_buffer());
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000}}, NULL);
  sem_wait(&rang);
  REQUIRE(page.count == 1);
  return done();
}
