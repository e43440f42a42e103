// A program to test `sluice check` with two ICD loaders, as a Python process often has. A private
// copy finds the platform. Then the system's, which has never been started, is used for a
// non-blocking read whose target is read too early. With an argument, that one is started too.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *private_loader(void) {
  Dl_info system;
  dladdr(dlsym(RTLD_NEXT, "clFinish"), &system);
  int from = open(system.dli_fname, O_RDONLY), to = creat("libOpenCL-copy.so", 0700);
  if (from < 0 || to < 0 || sendfile(to, from, NULL, 1 << 30) < 0 || close(to))
    _exit(1);
  return dlopen("./libOpenCL-copy.so", RTLD_NOW | RTLD_DEEPBIND);
}

int main(int argc, char **argv) {
  __typeof__(&clGetPlatformIDs) list = dlsym(private_loader(), "clGetPlatformIDs");
  cl_platform_id platform;
  list(1, &platform, NULL);
  if (argc > 1)
    clGetPlatformIDs(1, &platform, NULL);
  cl_device_id device;
  // These go through the platform's table, since the system's loader would start itself for them.
  const cl_icd_dispatch *cl = *(cl_icd_dispatch **)platform;
  cl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = cl->clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_mem buffer = clCreateBuffer(context, 0, sizeof(int), NULL, NULL);
  int result = 0;
  clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof result, &result, 0, NULL, NULL);
  int early = result;
  clFinish(queue);
  return early;
}
