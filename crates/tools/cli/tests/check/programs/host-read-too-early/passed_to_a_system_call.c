// error[host-read-too-early]: is read
#include "common.h"

int main(void) {
  start();
  char *result = malloc(3);
  READ(queue, new_buffer(3), result, 3, NULL, NULL);
  REQUIRE(write(1, result, 3) == 3);
  // ^ read here
  return done();
}
