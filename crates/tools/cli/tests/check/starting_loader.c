// An imitation of an ICD loader, to test that the layer of `sluice check` does not call back into a
// loader that is still starting. It starts its drivers as newer loaders do: under a lock that its
// own functions take, and asking for more functions than `cl_khr_icd` once had.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is_starting;

void *clGetExtensionFunctionAddress(const char *name) {
  if (is_starting) {
    printf("asked back for %s, which would hang\n", name);
    exit(1);
  }
  return NULL;
}

int main(void) {
  const char *questions[] = {"clIcdGetPlatformIDsKHR", "clIcdGetFunctionAddressForPlatformKHR",
                             "clIcdSetPlatformDispatchDataKHR", "clGetPlatformInfo"};
  char *names = getenv("OCL_ICD_FILENAMES");
  int drivers = 0;
  is_starting = 1;
  for (char *name = strsep(&names, ":"); name; name = strsep(&names, ":"), drivers++) {
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): loading what it is told is its job.
    void *(*find)(const char *) = dlsym(dlopen(name, RTLD_NOW), "clGetExtensionFunctionAddress");
    for (size_t i = 0; i < sizeof questions / sizeof *questions; i++)
      find(questions[i]);
  }
  printf("started %d drivers\n", drivers);
  return 0;
}
