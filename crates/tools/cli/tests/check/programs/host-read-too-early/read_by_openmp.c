// The pool is idle when the read is enqueued, and only a worker of it uses the array.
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
  usleep(100000);
  READ_RESULTS(results_buffer());
#pragma omp parallel num_threads(3)
  if (omp_get_thread_num() == 2)
    sum = page.results[20];
  // ^ read here
  return done();
}
