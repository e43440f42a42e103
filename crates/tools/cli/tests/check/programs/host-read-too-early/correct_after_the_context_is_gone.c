// A program in which `sluice check` must find no mistake. It uses the target of a non-blocking read
// once the context is destroyed, by when all commands have ended.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`.
// `READ` enqueues without blocking, and its last two arguments are an event to wait for and one to
// return. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert success.
//
// For the test runner: `unchecked` is what the checker must say that it could not check; `only on`
// names the one driver to test.

// only on: sluice
// unchecked: nothing
#include "common.h"

static int results[64];

static void collect(cl_context context, void *semaphore) {
  REQUIRE(results[20] == 0x07070707);
  sem_post(semaphore);
}

int main(void) {
  sem_t gone;
  sem_init(&gone, 0, 0);
  start();
  CL(clSetContextDestructorCallback(context, collect, &gone));
  cl_mem buffer = new_buffer(sizeof results);
  READ(queue, buffer, results, sizeof results, NULL, NULL);
  clReleaseMemObject(buffer), clReleaseCommandQueue(queue), clReleaseCommandQueue(other);
  clReleaseContext(context);
  sem_wait(&gone);
  REQUIRE(results[21] == 0x07070707);
  puts("done");
}
