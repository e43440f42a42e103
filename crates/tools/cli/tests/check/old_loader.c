// A program to test `sluice check` under an ICD loader that has no layers. It loads the drivers
// itself, as such a loader would, and then uses the target of a non-blocking read too early.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static cl_platform_id load_drivers(void) {
  cl_platform_id platform = NULL;
  char *names = getenv("OCL_ICD_FILENAMES");
  for (char *name = strsep(&names, ":"); name; name = strsep(&names, ":")) {
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): loading what it is told is its job.
    void *(*find)(const char *) = dlsym(dlopen(name, RTLD_NOW), "clGetExtensionFunctionAddress");
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = find("clIcdGetPlatformIDsKHR");
    cl_uint count = 0;
    if (list(0, NULL, &count) == CL_SUCCESS && count > 0)
      list(1, &platform, NULL);
  }
  return platform;
}

int main(void) {
  cl_platform_id platform = load_drivers();
  if (!platform)
    return 1;
  const cl_icd_dispatch *cl = *(cl_icd_dispatch **)platform;
  cl_device_id device;
  cl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = cl->clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = cl->clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_mem buffer = cl->clCreateBuffer(context, 0, sizeof(int), NULL, NULL);
  int result = 0;
  cl->clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof result, &result, 0, NULL, NULL);
  int early = result;
  cl->clFinish(queue);
  return early;
}
