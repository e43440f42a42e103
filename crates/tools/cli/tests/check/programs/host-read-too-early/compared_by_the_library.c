// error[host-read-too-early]: is read
// flags: -fno-builtin
#include "common.h"

int main(void) {
  start();
  char result[100], expected[100] = {0};
  READ(queue, new_buffer(100), result, 100, NULL, NULL);
  printf("%d\n", memcmp(expected, result, 100));
  // ^ read here
  return done();
}
