// What every OpenCL program in C needs: checked calls, a device, and a built program.
#ifndef EXAMPLES_COMMON_H
#define EXAMPLES_COMMON_H

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Prints a message as `printf` would, and ends the program.
#define FAIL(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(EXIT_FAILURE))

// Ends the program unless given `CL_SUCCESS`. <CL/cl.h> has the name of each code.
#define CHECK(status) check_status(status, __FILE__, __LINE__)

static inline void check_status(cl_int status, const char *file, int line) {
  if (status != CL_SUCCESS)
    FAIL("%s:%d: OpenCL error %d", file, line, status);
}

static inline void *allocate(size_t bytes) {
  void *memory = calloc(bytes, 1);
  if (!memory)
    FAIL("cannot allocate %zu bytes", bytes);
  return memory;
}

static inline long parse_number(const char *text, long least, long most) {
  char *end;
  long number = strtol(text, &end, 10);
  if (*end || number < least || number > most)
    FAIL("`%s` is not a number from %ld to %ld", text, least, most);
  return number;
}

// A GPU if there is one, or else any device.
static inline cl_device_id choose_device(void) {
  cl_platform_id platforms[16] = {0};
  cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
  cl_device_id device;
  if (clGetPlatformIDs(16, platforms, NULL) == CL_SUCCESS)
    for (int type = 0; type < 2; type++)
      for (int i = 0; i < 16 && platforms[i]; i++)
        if (clGetDeviceIDs(platforms[i], types[type], 1, &device, NULL) == CL_SUCCESS)
          return device;
  FAIL("there is no OpenCL device; run this under `sluice run`");
}

// Builds the kernels in the file at `path`, or prints the compiler's log and ends the program.
static inline cl_program build_file(cl_context context, cl_device_id device, const char *path,
                                    const char *options) {
  FILE *file = fopen(path, "r");
  char *source = NULL;
  size_t size = 0;
  if (!file || getdelim(&source, &size, '\0', file) < 0)
    FAIL("cannot read `%s`: %s", path, strerror(errno));
  fclose(file);

  cl_int status;
  cl_program program = clCreateProgramWithSource(context, 1, (const char **)&source, NULL, &status);
  CHECK(status);
  free(source);
  status = clBuildProgram(program, 1, &device, options, NULL, NULL);
  if (status != CL_SUCCESS) {
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size));
    char *log = allocate(size);
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL));
    FAIL("cannot build `%s`: OpenCL error %d\n%s", path, status, log);
  }
  return program;
}

// A buffer that starts as a copy of `contents`, unless that is null.
static inline cl_mem create_buffer(cl_context context, size_t bytes, void *contents) {
  cl_int status;
  cl_mem_flags flags = CL_MEM_READ_WRITE | (contents ? CL_MEM_COPY_HOST_PTR : 0);
  cl_mem buffer = clCreateBuffer(context, flags, bytes, contents, &status);
  CHECK(status);
  return buffer;
}

// The queue that kernels get from `get_default_queue()`. The host only has to keep it alive.
static inline cl_command_queue create_device_queue(cl_context context, cl_device_id device) {
  cl_queue_properties properties[] = {
      CL_QUEUE_PROPERTIES,
      CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  cl_int status;
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, properties, &status);
  if (status != CL_SUCCESS)
    FAIL("cannot make a device queue: OpenCL error %d; run this under `sluice run`", status);
  return queue;
}

#endif
