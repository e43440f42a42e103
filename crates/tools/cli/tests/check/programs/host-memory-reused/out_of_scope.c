// Either the return is seen, or else a later call that overwrites the array.
// error[host-memory-reused]: the source of a non-blocking write
#include "common.h"

static void upload(cl_mem buffer) {
  int settings[3] = {1, 2, 3};
  WRITE(queue, buffer, settings, sizeof settings, NULL, NULL);
  // ^ the write is enqueued here
}

int main(void) {
  start();
  upload(new_buffer(12));
  return done();
}
