// A library that runs a kernel while the dynamic loader opens it, and so holds its own lock.
#include "host.h"

__attribute__((constructor)) static void count(void) {
  Counter counter = new_counter();
  cl_int counted;
  // These need different code.
  CL(clReleaseEvent(launch(&counter, 1, NULL)));
  CL(clReleaseEvent(launch(&counter, 4096, NULL)));
  CL(clEnqueueReadBuffer(counter.queue, counter.count, CL_TRUE, 0, sizeof counted, &counted, 0,
                         NULL, NULL));
  printf("counted %d\n", counted);
  release(&counter);
}
