// unchecked: took too long
#include "common.h"

int main(void) {
  start();
  volatile long sum = 0;
  int result[64];
  READ(queue, new_buffer(sizeof result), result, sizeof result, NULL, NULL);
  for (long i = 0; i < 100000000; i++)
    sum += i;
  return done();
}
