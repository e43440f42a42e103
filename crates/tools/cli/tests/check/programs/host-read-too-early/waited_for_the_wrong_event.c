// error[host-read-too-early]: is read
// flags: -O2
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(40000);
  int *result = malloc(40000);
  cl_event filled;
  FILL(queue, buffer, 40000, NULL, &filled);
  READ(queue, buffer, result, 40000, NULL, NULL);
  CL(clWaitForEvents(1, &filled));
  printf("%d\n", result[5000]);
  // ^ read here
  return done();
}
