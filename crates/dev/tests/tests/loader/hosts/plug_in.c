// A plug-in that a test application loads and unloads. It enqueues kernels, sets `callback` on the
// last, and returns while they are still pending.
#include "host.h"

void start(void (*callback)(cl_event, cl_int, void *)) {
  Counter counter = new_counter();
  for (int round = 0; round < 20; round++)
    CL(clReleaseEvent(launch(&counter, 1 << 18, NULL)));
  cl_event last = launch(&counter, 1, NULL);
  CL(clSetEventCallback(last, CL_COMPLETE, callback, NULL));
  CL(clReleaseEvent(last));
  release(&counter);
}
