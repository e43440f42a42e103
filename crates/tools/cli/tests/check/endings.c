// A program to test that `sluice check` notices when a run stops short. It uses OpenCL with no
// mistake, and then ends in the way that its argument names.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `FILL` and `LAUNCH` enqueue without blocking, and their last two arguments are an event to
// wait for and one to return. `build` returns the kernel named `run`.
#include "common.h"
#include <signal.h>

// NOLINTNEXTLINE(bugprone-signal-handler): programs do this, and the checker must cope.
static void leave(int signal) { exit(0); }

int main(int count, char **words) {
  const char *way = words[1];
  start();
  cl_mem buffer = new_buffer(4);
  FILL(queue, buffer, 4, NULL, NULL);
  done();
  if (!strcmp(way, "_exit"))
    _exit(0);
  if (!strcmp(way, "exec"))
    execlp("true", "true", NULL);
  if (!strcmp(way, "kill"))
    raise(SIGKILL);
  if (!strcmp(way, "crash"))
    *(volatile int *)NULL = 0; // NOLINT(clang-analyzer-core.NullDereference)
  if (!strcmp(way, "interrupt")) {
    signal(SIGTERM, leave);
    kill(getppid(), SIGTERM);
    pause();
  }
  if (!strcmp(way, "kernel")) {
    cl_kernel kernel = build("kernel void run(global int *a) { a[0] = 1; }", "");
    ARG(kernel, 0, buffer);
    LAUNCH(queue, kernel, 1, NULL, NULL);
  }
}
