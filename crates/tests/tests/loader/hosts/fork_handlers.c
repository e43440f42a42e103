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

int main(void) {
  REQUIRE(pthread_atfork(change_the_context, change_the_context, NULL) == 0);
  counter = new_counter();
  int status;
  if (fork() == 0)
    _exit(3);
  REQUIRE(wait(&status) > 0);
  printf("ended with %d\n", WEXITSTATUS(status));
}
