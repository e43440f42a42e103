// A program in which `sluice check` must find no mistake. The callback of `clEnqueueSVMFree`
// changes the source of an earlier non-blocking copy, which has ended by then.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `CL` and `REQUIRE` assert success.
//
// For the test runner: `unchecked` is what the checker must say that it could not check; `only on`
// names the one driver to test.

// only on: sluice
// unchecked: nothing
#include "common.h"

static int source[64];

static void release(cl_command_queue queue, cl_uint count, void **starts, void *data) {
  ((int *)data)[20] = 1;
  clSVMFree(context, starts[0]);
}

int main(void) {
  start();
  void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof source, 0);
  CL(clEnqueueSVMMemcpy(queue, CL_FALSE, shared, source, sizeof source, 0, NULL, NULL));
  CL(clEnqueueSVMFree(queue, 1, &shared, release, source, 0, NULL, NULL));
  CL(clFinish(queue));
  REQUIRE(source[20] == 1);
  return done();
}
