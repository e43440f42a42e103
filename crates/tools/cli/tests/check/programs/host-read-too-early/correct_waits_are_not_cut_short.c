// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. Reads come and go while other threads block on
// variables of that page, or are cancelled. None of their waits may be interrupted.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `CL` and `REQUIRE` assert success. `spawn` starts a thread. `READ_RESULTS` enqueues a
// non-blocking read into `page.results`, which shares its page with the other fields of `page`.

#include "page.h"
#include <poll.h>

static int ends[2];

static void *receive(void *unused) {
  REQUIRE(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1) == 1);
  REQUIRE(read(ends[0], page.note, 4) == 4 && read(ends[0], page.note + 4, 4) == 4);
  return NULL;
}

static void *nap(void *unused) {
  while (!page.count)
    REQUIRE(nanosleep(&(struct timespec){0, 20000}, NULL) == 0);
  return NULL;
}

static void *idle(void *unused) {
  for (;;)
    pause();
}

int main(void) {
  REQUIRE(pipe(ends) == 0);
  pthread_t receiver = spawn(receive, NULL), napper = spawn(nap, NULL), idler = spawn(idle, NULL);
  start();
  cl_mem buffer = results_buffer();
  for (int turn = 0; turn < 200; turn++) {
    READ_RESULTS(buffer);
    if (turn == 100)
      REQUIRE(write(ends[1], "some", 4) == 4);
    CL(clFinish(queue));
  }
  READ_RESULTS(buffer);
  REQUIRE(write(ends[1], "more", 4) == 4);
  page.count = 1;
  void *result;
  pthread_join(receiver, NULL), pthread_join(napper, NULL);
  // The C library has a handler of its own run on every thread for each of these.
  REQUIRE(setuid(getuid()) == 0);
  REQUIRE(pthread_cancel(idler) == 0 && pthread_join(idler, &result) == 0);
  REQUIRE(result == PTHREAD_CANCELED && memcmp(page.note, "somemore", 8) == 0);
  return done();
}
