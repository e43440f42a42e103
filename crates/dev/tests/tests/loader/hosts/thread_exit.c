// A test application whose main thread ends with `pthread_exit`, and leaves the rest to a callback.
// The process must then end by itself, once the driver's threads are idle.
//
// From `host.h`: a `Counter` is a kernel that adds 1 to the buffer `count` for each work-item, with
// its context and queue. `launch` enqueues that many work-items, and returns their event.
#include "host.h"

static Counter counter;
static cl_int count;
static pthread_t main_thread;

static void report(cl_event event, cl_int status, void *unused) {
  REQUIRE(pthread_join(main_thread, NULL) == 0);
  CL(clEnqueueReadBuffer(counter.queue, counter.count, CL_TRUE, 0, sizeof count, &count, 0, NULL,
                         NULL));
  // Two programs built from this source must each have their own `total`. So the driver loads the
  // code of the second from a file in memory, and that must work with no main thread.
  const char *source = "global int total; kernel void add(void) { total++; }";
  for (int instance = 0; instance < 2; instance++) {
    cl_program program = clCreateProgramWithSource(counter.context, 1, &source, NULL, NULL);
    CL(clBuildProgram(program, 0, NULL, "-cl-std=CL2.0", NULL, NULL));
  }
  printf("counted %d\n", count);
}

int main(void) {
  main_thread = pthread_self();
  counter = new_counter();
  CL(clSetEventCallback(launch(&counter, 1000, NULL), CL_COMPLETE, report, NULL));
  // A callback that never becomes due must not keep the process alive.
  CL(clSetEventCallback(clCreateUserEvent(counter.context, NULL), CL_COMPLETE, report, NULL));
  pthread_exit(NULL);
}
