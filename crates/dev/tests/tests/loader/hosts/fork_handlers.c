// Handlers that were registered before the driver was loaded run inside the driver's own.
#include "host.h"
#include <sys/wait.h>

static Counter counter;

static void ignore(cl_context context, void *unused) {}

// Each of these calls would wait for another thread's fork.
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
