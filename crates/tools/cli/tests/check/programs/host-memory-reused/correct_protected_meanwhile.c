// A program in which `sluice check` must find no mistake. The checker may watch the source of a
// non-blocking write by protecting its page. The program protects that page too, and its protection
// must outlast the write.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `WRITE` enqueues without blocking, and its last two arguments are an event to wait for and
// one to return. `CL` and `REQUIRE` assert success. `handle` installs a signal handler.

#include "../host-read-too-early/page.h"
#include <sys/mman.h>

static char *source;
static int faults;

static void reopen(int signal, siginfo_t *info, void *context) {
  faults += mprotect(source, 4096, PROT_READ | PROT_WRITE) == 0;
}

int main(void) {
  start();
  handle(SIGSEGV, reopen, 0);
  source = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  WRITE(queue, new_buffer(4096), source, 4096, NULL, NULL);
  mprotect(source, 4096, PROT_READ);
  CL(clFinish(queue));
  *(volatile char *)source = 1;
  REQUIRE(*(volatile int *)&faults == 1);
  return done();
}
