// What the test applications in this folder share: checked OpenCL calls, and a kernel that counts.
#pragma once
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REQUIRE(holds) require(holds, #holds)
#define CL(call) require((call) == CL_SUCCESS, #call)

// A kernel that adds 1 to `count` for each work-item, and all that it takes.
typedef struct {
  cl_context context;
  cl_command_queue queue;
  cl_program program;
  cl_kernel kernel;
  cl_mem count;
} Counter;

static inline void require(int holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "failed: %s\n", what);
    _exit(1);
  }
}

static inline cl_program new_program(cl_context context) {
  const char *source = "kernel void run(global int *count) { atomic_inc(count); }";
  return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static inline Counter new_counter(void) {
  Counter made;
  cl_platform_id platform;
  cl_device_id device;
  cl_int zero = 0;
  CL(clGetPlatformIDs(1, &platform, NULL));
  CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  made.context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  made.queue = clCreateCommandQueueWithProperties(made.context, device, NULL, NULL);
  made.program = new_program(made.context);
  CL(clBuildProgram(made.program, 0, NULL, NULL, NULL, NULL));
  made.kernel = clCreateKernel(made.program, "run", NULL);
  made.count = clCreateBuffer(made.context, CL_MEM_COPY_HOST_PTR, sizeof zero, &zero, NULL);
  CL(clSetKernelArg(made.kernel, 0, sizeof(cl_mem), (const void *)&made.count));
  return made;
}

// `after` may be NULL.
static inline cl_event launch(const Counter *counter, size_t items, const cl_event *after) {
  cl_event launched;
  CL(clEnqueueNDRangeKernel(counter->queue, counter->kernel, 1, NULL, &items, NULL, after != NULL,
                            after, &launched));
  return launched;
}

static inline void release(const Counter *counter) {
  CL(clReleaseMemObject(counter->count));
  CL(clReleaseKernel(counter->kernel));
  CL(clReleaseProgram(counter->program));
  CL(clReleaseCommandQueue(counter->queue));
  CL(clReleaseContext(counter->context));
}
