// A test application that exits while other threads and callbacks are still launching kernels and
// building programs. Its argument is how many microseconds to wait first.
#include "host.h"

static Counter counter;

static void relay(cl_event event, cl_int status, void *unused) {
  CL(status);
  CL(clReleaseEvent(event));
  CL(clSetEventCallback(launch(&counter, 1 << 12, NULL), CL_COMPLETE, relay, NULL));
}

static void *keep_waiting(void *unused) {
  for (;;) {
    CL(clReleaseEvent(launch(&counter, 1 << 12, NULL)));
    CL(clFinish(counter.queue));
  }
}

// Each build has options of its own, so the cache does not have it.
static void *keep_building(void *unused) {
  for (int round = 0;; round++) {
    char options[64];
    snprintf(options, sizeof options, "-DPROCESS=%d -DROUND=%d", getpid(), round);
    cl_program program = new_program(counter.context);
    clBuildProgram(program, 0, NULL, options, NULL, NULL);
    CL(clReleaseProgram(program));
  }
}

int main(int count, char **arguments) {
  pthread_t thread;
  counter = new_counter();
  relay(launch(&counter, 1, NULL), CL_COMPLETE, NULL);
  REQUIRE(pthread_create(&thread, NULL, keep_waiting, NULL) == 0);
  REQUIRE(pthread_create(&thread, NULL, keep_building, NULL) == 0);
  // The test varies this, so that the exit finds the threads at different steps.
  usleep(strtol(arguments[1], NULL, 10));
  puts("leaving");
}
