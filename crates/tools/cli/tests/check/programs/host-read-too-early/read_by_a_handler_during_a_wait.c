// A faulty program, to test `sluice check`. A signal handler uses the target of a non-blocking read
// too early, while its thread waits in OpenCL for some other command.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `CL` asserts success. `READ_RESULTS` enqueues a non-blocking read into
// `page.results`, which shares its page with the other fields of `page`. `handle` installs a signal
// handler.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `only on` names the one driver to test.

// error[host-read-too-early]: is read
// only on: sluice
#include "page.h"

static pthread_t waiter;
static sem_t shown;

static void show(int signal, siginfo_t *info, void *context) {
  page.count = page.results[20];
  // ^ read here
  sem_post(&shown);
}

static void ring(void *unused) {
  usleep(100000); // Time for the main thread to start waiting.
  pthread_kill(waiter, SIGALRM);
  sem_wait(&shown);
}

int main(void) {
  waiter = pthread_self();
  sem_init(&shown, 0, 0);
  handle(SIGALRM, show, 0);
  start();
  cl_event rung;
  READ_RESULTS(results_buffer());
  CL(clEnqueueNativeKernel(other, ring, NULL, 0, 0, NULL, NULL, 0, NULL, &rung));
  usleep(50000); // Time for another thread to take `ring`, which the wait might run here.
  CL(clWaitForEvents(1, &rung));
  return done();
}
