// Helpers for the small OpenCL programs on which `sluice check` is tested: setting up a context and
// two queues, and short forms of the usual calls.
//
// Calls that a report should point at are macros, so that their lines are the program's own. Each
// takes an event to wait for, and one to fill, either of which may be NULL.
#pragma once
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(holds) require(holds, #holds)
#define CL(call) require((call) == CL_SUCCESS, #call)
#define SOURCE(...) #__VA_ARGS__
#define AFTER(event) count_of(event), event

// These do not block.
#define WRITE(queue, buffer, from, bytes, after, done)                                             \
  CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, bytes, from, AFTER(after), done))
#define READ(queue, buffer, to, bytes, after, done)                                                \
  CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, bytes, to, AFTER(after), done))
#define FILL(queue, buffer, bytes, after, done)                                                    \
  CL(clEnqueueFillBuffer(queue, buffer, "\1", 1, 0, bytes, AFTER(after), done))
#define LAUNCH(queue, kernel, items, after, done)                                                  \
  CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){items}, NULL, AFTER(after), done))

#define STATUS(event, status)                                                                      \
  CL(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status), &(status), NULL))
#define USER_EVENT() clCreateUserEvent(context, NULL)
#define ARG(kernel, index, value) CL(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static cl_device_id device;
static cl_context context;
// Two in-order queues.
static cl_command_queue queue, other;

static inline void require(int holds, const char *what) {
  if (!holds) {
    printf("failed: %s\n", what);
    exit(1);
  }
}

static inline cl_uint count_of(const cl_event *event) { return event != NULL; }

static inline cl_command_queue new_queue(cl_queue_properties flags) {
  cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
  cl_command_queue made = clCreateCommandQueueWithProperties(context, device, properties, NULL);
  REQUIRE(made != NULL);
  return made;
}

static inline void start(void) {
  cl_platform_id platform;
  CL(clGetPlatformIDs(1, &platform, NULL));
  CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = new_queue(0);
  other = new_queue(0);
}

// Waits for both queues, and says that the program has reached its end.
static inline int done(void) {
  CL(clFinish(queue));
  CL(clFinish(other));
  puts("done");
  return fflush(stdout);
}

// Each of its bytes is 7.
static inline cl_mem new_buffer(size_t bytes) {
  void *contents = memset(malloc(bytes), 7, bytes);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, contents, NULL);
  free(contents);
  return buffer;
}

static inline cl_mem sub_buffer(cl_mem whole, size_t start, size_t bytes) {
  cl_buffer_region region = {start, bytes};
  return clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
}

// The kernel named `run`.
static inline cl_kernel build(const char *source, const char *options) {
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (clBuildProgram(program, 1, &device, options, NULL, NULL) != CL_SUCCESS) {
    static char log[1 << 16];
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    require(0, log);
  }
  return clCreateKernel(program, "run", NULL);
}

static inline void post(cl_event event, cl_int status, void *semaphore) {
  sem_post((sem_t *)semaphore);
}

static inline void set_event(cl_event event, cl_int status, void *user_event) {
  CL(clSetUserEventStatus((cl_event)user_event, CL_COMPLETE));
}

static inline pthread_t spawn(void *(*body)(void *), void *argument) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}
