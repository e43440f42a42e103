// A test application that prints the CPU device's compute units, and how many processors the
// driver's threads may use. Under `OMP_PROC_BIND`, OpenMP has bound the main thread before `main`,
// and the driver's threads must not inherit that.
//
// From `host.h`: a `Counter` is a small kernel with its context and queue. `launch` enqueues that
// many work-items, after an event if one is given, and returns their event.
#define _GNU_SOURCE
#include "host.h"
#include <sched.h>

// Calling this links OpenMP's runtime. It is declared here because `omp.h` comes with GCC, where
// other tools do not look.
int omp_get_max_threads(void);

static void count_processors(cl_event event, cl_int status, void *count) {
  cpu_set_t set;
  REQUIRE(sched_getaffinity(0, sizeof set, &set) == 0);
  __atomic_store_n((int *)count, CPU_COUNT(&set), __ATOMIC_RELEASE);
}

int main(void) {
  REQUIRE(omp_get_max_threads() > 0);
  Counter counter = new_counter();
  cl_device_id device = NULL;
  cl_uint units = 0;
  CL(clGetContextInfo(counter.context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), (void *)&device,
                      NULL));
  CL(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));

  int processors = 0;
  cl_event gate = clCreateUserEvent(counter.context, NULL);
  CL(clSetEventCallback(launch(&counter, 1, &gate), CL_COMPLETE, count_processors, &processors));
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
  // It polls, since a wait in OpenCL could run the work on this thread.
  while (__atomic_load_n(&processors, __ATOMIC_ACQUIRE) == 0)
    usleep(1000);
  printf("%u %d\n", units, processors);
}
