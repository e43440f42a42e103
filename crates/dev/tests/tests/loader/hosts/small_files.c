// Builds a program, and launches a kernel, whose code is larger than any file that the process may
// write.
#include "host.h"
#include <sys/resource.h>

int main(void) {
  Counter counter = new_counter();
  // A program that has variables gets its code at the build.
  const char *source = "global int count; kernel void run(void) { count++; }";
  cl_program whole = clCreateProgramWithSource(counter.context, 1, &source, NULL, NULL);
  CL(clBuildProgram(whole, 0, NULL, "-cl-std=CL2.0", NULL, NULL));
  static unsigned char binary[1 << 20];
  const unsigned char *start = binary;
  size_t bytes;
  CL(clGetProgramInfo(whole, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL));
  REQUIRE(bytes <= sizeof binary);
  CL(clGetProgramInfo(whole, CL_PROGRAM_BINARIES, sizeof start, (void *)&start, NULL));
  cl_device_id device;
  CL(clGetContextInfo(counter.context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), (void *)&device,
                      NULL));

  REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100}) == 0);
  cl_program program =
      clCreateProgramWithBinary(counter.context, 1, &device, &bytes, &start, NULL, NULL);
  REQUIRE(clBuildProgram(program, 0, NULL, NULL, NULL, NULL) == CL_BUILD_PROGRAM_FAILURE);
  char log[256];
  CL(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
  puts(log);

  launch(&counter, 1, NULL);
  REQUIRE(clFinish(counter.queue) == CL_OUT_OF_RESOURCES);
}
