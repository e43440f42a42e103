// error[host-memory-reused]: is changed
// count: 9
// flags: -O2
#include "common.h"

int main(void) {
  start();
  cl_mem buffer = new_buffer(4000);
  float *batch = malloc(4000);
  for (int turn = 0; turn < 10; turn++) {
    memset(batch, turn, 4000);
    // ^ changed here
    WRITE(queue, buffer, batch, 4000, NULL, NULL);
  }
  return done();
}
