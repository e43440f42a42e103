// A test application whose `pthread_atfork` handlers call OpenCL, which must not deadlock. They are
// registered before the driver is loaded, so they run after the driver's own handler has prepared
// for the fork, and before it has resumed.
#include "host.h"
#include <sys/wait.h>

static Counter counter;

static void ignore(cl_context context, void *unused) {}

// On any other thread, each of these calls would wait until the fork was over. On the thread that
// is forking, it must not.
static void change_the_context(void) {
  for (int call = 0; call < 100; call++)
    CL(clSetContextDestructorCallback(counter.context, ignore, NULL));
}

// Unlike a wait, polling runs no work on this thread, so the device must have one of its own.
static void count(void) {
  cl_event launched = launch(&counter, 1000, NULL);
  cl_int status;
  do
    CL(clGetEventInfo(launched, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  while (status > CL_COMPLETE);
  REQUIRE(status == CL_COMPLETE);
}

int main(void) {
  REQUIRE(pthread_atfork(change_the_context, change_the_context, count) == 0);
  counter = new_counter();
  count();
  int status;
  if (fork() == 0)
    _exit(3);
  REQUIRE(wait(&status) > 0);
  printf("ended with %d\n", WEXITSTATUS(status));
}
