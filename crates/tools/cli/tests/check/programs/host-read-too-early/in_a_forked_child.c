// The child goes on with its parent's objects.
// error[host-read-too-early]: is read
// error[missing-dependency]: nothing orders a read and a fill
// only on: sluice
#include "common.h"
#include <sys/wait.h>

int main(void) {
  start();
  cl_mem buffer = new_buffer(4);
  if (fork() == 0) {
    int result;
    FILL(other, buffer, 4, NULL, NULL);
    READ(queue, buffer, &result, 4, NULL, NULL);
    _exit(result == 0);
    // ^ read here
  }
  wait(NULL);
  return done();
}
