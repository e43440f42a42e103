// A program in which `sluice check` must find no mistake. A user event is set to an error, which
// ends the wait for the command behind it.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `CL` and `REQUIRE` assert success.
//
// For the test runner: `only on` names the one driver to test.

// only on: sluice
#include "common.h"

int main(void) {
  start();
  cl_event gates[] = {USER_EVENT(), USER_EVENT()}, fetched;
  int result = 1;
  CL(clEnqueueReadBuffer(queue, new_buffer(4), CL_FALSE, 0, 4, &result, 2, gates, &fetched));
  CL(clSetUserEventStatus(gates[0], -1));
  CL(clSetUserEventStatus(gates[1], CL_COMPLETE));
  REQUIRE(clWaitForEvents(1, &fetched) != CL_SUCCESS && result == 1);
  return done();
}
