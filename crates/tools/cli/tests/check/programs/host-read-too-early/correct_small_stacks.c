// A program in which `sluice check` must find no mistake. The checker watches the target of a
// non-blocking read by protecting its page. The faults that follow must need no room on a thread's
// stack: each thread here uses nearly all of the least that there is.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `READ` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert
// success. `READ_RESULTS` enqueues a non-blocking read into `page.results`, which shares its page
// with the other fields of `page`.

#include "page.h"
#include <sys/mman.h>

enum { STACK_BYTES = 16 << 10 };
static cl_mem buffer;

static void *use_page(void *unused) {
  volatile char room[9 << 10];
  for (size_t at = sizeof room; at-- > 0;)
    room[at] = 1;
  page.count += room[0];
  return NULL;
}

static void *transfer(void *unused) {
  int results[64];
  READ(other, buffer, results, sizeof results, NULL, NULL);
  page.count++;
  CL(clFinish(other));
  REQUIRE(results[63] == 0x07070707);
  return NULL;
}

static void run(void *(*body)(void *), int gives_stack) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  if (gives_stack) {
    char *guard = mmap(NULL, 4096 + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guard + 4096, STACK_BYTES, PROT_READ | PROT_WRITE);
    pthread_attr_setstack(&attributes, guard + 4096, STACK_BYTES);
  }
  REQUIRE(pthread_create(&thread, &attributes, body, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(void) {
  start();
  buffer = results_buffer();
  READ_RESULTS(buffer);
  run(use_page, 0), run(use_page, 1), run(transfer, 0), run(transfer, 1);
  REQUIRE(page.count == 4);
  return done();
}
