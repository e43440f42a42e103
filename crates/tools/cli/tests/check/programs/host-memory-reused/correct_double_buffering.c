// A program in which `sluice check` must find no mistake. It refills two arrays by turns, each
// after waiting for the non-blocking write that last used it.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return. `CL` asserts success.

#include "common.h"

int main(void) {
  start();
  int halves[2][4];
  cl_event written[2];
  cl_mem buffer = new_buffer(sizeof halves[0]);
  for (int turn = 0; turn < 8; turn++) {
    if (turn >= 2)
      CL(clWaitForEvents(1, &written[turn % 2]));
    for (int i = 0; i < 4; i++)
      halves[turn % 2][i] = turn + i;
    WRITE(queue, buffer, halves[turn % 2], sizeof halves[0], NULL, &written[turn % 2]);
  }
  return done();
}
