// One object is made before Sluice is loaded, so it is destroyed after all that Sluice registers.
#include "host.h"
#include <initializer_list>

static struct Early {
  Counter counter;
  ~Early() {
    // A GPU has shut down by now, so this may give an error. It must return.
    clFinish(counter.queue);
    release(&counter);
    puts("released");
  }
} early;

struct Late {
  Counter counter = new_counter();
  ~Late() {
    CL(clReleaseEvent(launch(&counter, 1, nullptr)));
    CL(clFinish(counter.queue));
    release(&counter);
  }
};

int main() {
  early.counter = new_counter();
  static Late late;
  static thread_local Late own;
  for (int round = 0; round < 50; round++)
    for (const Counter *counter : {&early.counter, &late.counter, &own.counter})
      CL(clReleaseEvent(launch(counter, 1 << 16, nullptr)));
}
