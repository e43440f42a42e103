// A program to test `sluice check`. It opens the ICD loader with `dlopen`, uses it and closes it,
// three times. The checker's layer, which the loader loads, must survive that.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>

#define FUNCTION(name) ((__typeof__(&(name)))dlsym(loader, #name))

int main(void) {
  for (int turn = 0; turn < 3; turn++) {
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    cl_platform_id platform;
    cl_device_id device;
    if (FUNCTION(clGetPlatformIDs)(1, &platform, NULL) == CL_SUCCESS)
      printf("%d\n", FUNCTION(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    dlclose(loader);
  }
}
