// error[host-read-too-early]: is read
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build("kernel void run(int count) {}", "");
  int count;
  READ(queue, new_buffer(4), &count, 4, NULL, NULL);
  ARG(kernel, 0, count);
  // ^ read here
  return done();
}
