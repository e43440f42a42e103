// Loads a program whose code is larger than any file that the process may write.
#include "host.h"
#include <sys/resource.h>

int main(void) {
  Counter counter = new_counter();
  static unsigned char binary[1 << 20];
  const unsigned char *start = binary;
  size_t bytes;
  CL(clGetProgramInfo(counter.program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL));
  REQUIRE(bytes <= sizeof binary);
  CL(clGetProgramInfo(counter.program, CL_PROGRAM_BINARIES, sizeof start, (void *)&start, NULL));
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
}
