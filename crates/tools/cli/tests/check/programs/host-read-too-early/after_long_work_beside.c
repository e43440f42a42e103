// The loops' variables share a page with the array, whose middle no breakpoint covers.
// error[host-read-too-early]: is read
// needs: breakpoints
#include "common.h"

int main(void) {
  start();
  struct {
    _Alignas(512) volatile long sum;
    int result[64];
  } both = {0};
  READ(queue, new_buffer(sizeof both.result), both.result, sizeof both.result, NULL, NULL);
  for (int round = 0; round < 100; round++)
    for (int i = 0; i < 100000; i++)
      both.sum += i;
  printf("%d\n", both.result[30]);
  // ^ read here
  return done();
}
