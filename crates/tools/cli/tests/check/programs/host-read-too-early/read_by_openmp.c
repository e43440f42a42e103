// A faulty program, to test `sluice check`. A worker of OpenMP uses the target of a non-blocking
// read too early. Its pool is idle when the read is enqueued.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `READ_RESULTS` enqueues a non-blocking read into `page.results`.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `flags` are for the C compiler; `needs: dispatch` asks for Linux's syscall user
// dispatch.

// error[host-read-too-early]: is read
// flags: -fopenmp
// needs: dispatch
#include "page.h"
#include <omp.h>

int main(void) {
  int sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
  sum += 1;
  start();
  usleep(100000); // Time for OpenMP's threads to stop spinning.
  READ_RESULTS(results_buffer());
#pragma omp parallel num_threads(3)
  if (omp_get_thread_num() == 2)
    sum = page.results[20];
  // ^ read here
  return done();
}
