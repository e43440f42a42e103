// An imitation of how the ICD loader in PyOpenCL's wheel, ocl-icd, starts. It opens the driver that
// each of two environment variables names, even if they are the same, and counts each platform's
// devices by type. That counting must not change the type that a device reports.
#include "host.h"
#include <CL/cl_icd.h>
#include <dlfcn.h>

// Prints the type of each platform's first device, on one line.
void start(void) {
  const char *variables[] = {"OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"};
  const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_ALL};
  for (int driver = 0; driver < 2; driver++) {
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): a loader opens what it is told to.
    void *library = dlopen(getenv(variables[driver]), RTLD_NOW);
    void *(*find)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = find("clIcdGetPlatformIDsKHR");
    cl_uint count = 0;
    if (list(0, NULL, &count) != CL_SUCCESS || count == 0)
      continue;
    cl_platform_id platform = NULL;
    CL(list(1, &platform, NULL));
    const cl_icd_dispatch *table = *(const cl_icd_dispatch **)platform;
    for (int type = 0; type < 3; type++)
      CL(table->clGetDeviceIDs(platform, types[type], 0, NULL, &count));

    cl_device_id device = NULL;
    cl_device_type type = 0;
    CL(table->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    CL(table->clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    printf("[%s]", type == CL_DEVICE_TYPE_GPU ? "GPU" : "other");
  }
  puts("");
}
