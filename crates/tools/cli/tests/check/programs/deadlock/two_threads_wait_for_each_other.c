// A faulty program, to test `sluice check`. Each of two threads waits for a user event that the
// other sets only after its own wait.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them. `CL`
// asserts success. `spawn` starts a thread.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[deadlock]: every thread waits
#include "common.h"

static void *wait_then_set(void *events) {
  CL(clWaitForEvents(1, events));
  // ^ another thread waits here
  CL(clSetUserEventStatus(((cl_event *)events)[1], CL_COMPLETE));
  return NULL;
}

int main(void) {
  start();
  cl_event one = USER_EVENT(), two = USER_EVENT();
  cl_event orders[2][2] = {{one, two}, {two, one}};
  pthread_t first = spawn(wait_then_set, orders[0]), second = spawn(wait_then_set, orders[1]);
  pthread_join(first, NULL);
  pthread_join(second, NULL);
  return done();
}
