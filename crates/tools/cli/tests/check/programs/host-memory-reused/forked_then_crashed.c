// error[host-memory-reused]: is changed
// count: 2
#include "common.h"
#include <sys/wait.h>

int main(void) {
  for (int child = 0; child < 2; child++) {
    if (fork() == 0) {
      start();
      int value = 1;
      WRITE(queue, new_buffer(4), &value, 4, NULL, NULL);
      value = 2;
      // ^ changed here
      child == 0 ? _exit(0) : (void)(*(volatile int *)NULL = 0);
    }
    int status;
    wait(&status);
    REQUIRE(child == 0 ? status == 0 : WTERMSIG(status) == SIGSEGV);
  }
  puts("done");
}
