// The sleep hides the race, and flushing is not waiting.
// error[host-memory-reused]: is freed
#include "common.h"

int main(void) {
  start();
  size_t bytes = 4 << 20;
  char *data = calloc(bytes, 1);
  WRITE(queue, new_buffer(bytes), data, bytes, NULL, NULL);
  CL(clFlush(queue));
  usleep(50000);
  free(data);
  // ^ freed here
  return done();
}
