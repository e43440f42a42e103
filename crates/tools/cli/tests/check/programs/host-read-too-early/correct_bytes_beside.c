// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. The program, the C library and system calls use the
// bytes just before and after the target.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert success.
//
// For the test runner: `flags` are for the C compiler.

// flags: -fno-builtin
#include "common.h"

int main(void) {
  start();
  struct {
    char name[5], result[11], after[48];
    struct timespec pause;
  } all = {"left", "", "right", {0, 1000}};
  char copy[48];
  READ(queue, new_buffer(11), all.result, 11, NULL, NULL);
  all.name[3] = all.after[0] = 'x';
  printf("%s %zu %d\n", all.name, strlen(all.name), strcmp(all.name, all.after));
  memcpy(copy, all.after, sizeof copy);
  REQUIRE(write(1, all.name, 4) == 4 && nanosleep(&all.pause, NULL) == 0);
  CL(clFinish(queue));
  REQUIRE(all.result[10] == 7);
  return done();
}
