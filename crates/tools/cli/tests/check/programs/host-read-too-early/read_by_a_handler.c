// error[host-read-too-early]: is read
#include "page.h"

static void peek(int signal, siginfo_t *info, void *context) {
  page.count = page.results[20];
  // ^ read here
}

int main(void) {
  handle(SIGALRM, peek, 0);
  start();
  READ_RESULTS(results_buffer());
  raise(SIGALRM);
  return done();
}
