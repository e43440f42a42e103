// A program in which `sluice check` must find no mistake. The sources of non-blocking writes are
// freed by an event's callback and by a buffer's destructor callback.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return. `CL` asserts success.

#include "common.h"

static sem_t freed;

static void free_after_event(cl_event event, cl_int status, void *data) {
  free(data);
  sem_post(&freed);
}

static void free_after_buffer(cl_mem buffer, void *data) { free_after_event(NULL, 0, data); }

int main(void) {
  start();
  sem_init(&freed, 0, 0);
  cl_event written;
  void *first = calloc(64, 1), *second = calloc(64, 1);
  WRITE(queue, new_buffer(64), first, 64, NULL, &written);
  CL(clSetEventCallback(written, CL_COMPLETE, free_after_event, first));
  CL(clFlush(queue));
  sem_wait(&freed);

  cl_mem buffer = new_buffer(64);
  CL(clSetMemObjectDestructorCallback(buffer, free_after_buffer, second));
  WRITE(queue, buffer, second, 64, NULL, NULL);
  CL(clReleaseMemObject(buffer));
  CL(clFlush(queue));
  usleep(50000); // Time for the destructor to run before the program has waited for the write.
  return done();
}
