// Opens a library while a kernel is being compiled. The library's constructor, which holds the
// dynamic loader's lock, calls `finish`.
#include "host.h"
#include <dlfcn.h>

static Counter counter;

void finish(void) {
  // The first launch's code can be loaded only on this thread, as can that of the second.
  CL(clReleaseEvent(launch(&counter, 4096, NULL)));
  CL(clFinish(counter.queue));
}

int main(int count, char **words) {
  cl_int counted;
  counter = new_counter();
  CL(clReleaseEvent(launch(&counter, 1, NULL)));
  // The compiler has taken the task by now, and takes longer than this.
  usleep(1000);
  REQUIRE(count == 2 && dlopen(words[1], RTLD_NOW));
  CL(clEnqueueReadBuffer(counter.queue, counter.count, CL_TRUE, 0, sizeof counted, &counted, 0,
                         NULL, NULL));
  printf("counted %d\n", counted);
  release(&counter);
  return 0;
}
