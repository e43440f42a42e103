// error[host-memory-reused]: the source of a non-blocking write is changed
#include "common.h"

int main(void) {
  start();
  int data[4] = {1, 2, 3, 4};
  WRITE(queue, new_buffer(sizeof data), data, sizeof data, NULL, NULL);
  // ^ the write is enqueued here
  data[2] = 30;
  // ^ changed here
  return done();
}
