// An odd counter steps over its limit for ever. That cannot be told from a long loop, so it is
// reported only because the program gives up on it.
// error[endless-loop]: was still in a loop when the program ended
#include "common.h"

#include <time.h>

int main(void) {
  start();
  cl_kernel kernel = build("kernel void run(volatile global uint *out) {"
                           "  for (uint at = *out; at != 0; at += 2) *out = at;"
                           "}",
                           "");
  cl_mem out = new_buffer(sizeof(cl_uint));
  ARG(kernel, 0, out);
  clock_t started = clock();
  LAUNCH(queue, kernel, 1, NULL, NULL);
  CL(clFlush(queue));
  // Only the kernel uses the processor, so this waits until it has run for long enough.
  while (clock() - started < 2 * CLOCKS_PER_SEC)
    usleep(50000);
  puts("done");
  fflush(stdout);
  _exit(0);
}
