// The host program for those tests of `sluice check` that are only a kernel. It is run as `launch
// FILE ITEMS GROUP`, and gives the kernel a buffer of 1000 integers and a device queue of 16 KiB.
// Each byte of the buffer is 7, or 0 if the word `zeroed` follows.
#include "common.h"

int main(int count, char **arguments) {
  REQUIRE(count == 4 || count == 5);
  start();
  cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES,
                                      CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT |
                                          CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
                                      CL_QUEUE_SIZE, 16384, 0};
  REQUIRE(clCreateCommandQueueWithProperties(context, device, properties, NULL) != NULL);

  char source[4096];
  snprintf(source, sizeof source, "#include \"%s\"", arguments[1]);
  cl_kernel kernel = build(source, "-cl-std=CL2.0");
  cl_mem out = new_buffer(1000 * sizeof(cl_int));
  if (count == 5)
    CL(clEnqueueFillBuffer(queue, out, "", 1, 0, 1000 * sizeof(cl_int), 0, NULL, NULL));
  ARG(kernel, 0, out);
  size_t items = strtoul(arguments[2], NULL, 10), group = strtoul(arguments[3], NULL, 10);
  CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
  return done();
}

// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `CL` and `REQUIRE` assert success. `build` returns the kernel named `run`.
