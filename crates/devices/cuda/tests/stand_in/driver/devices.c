// Part of a stand-in for NVIDIA's driver, for tests with no GPU: the list of GPUs, and their
// attributes.
//
// STAND_IN_GPUS is how many GPUs it lists. They are all the same one, except that the last answers
// as STAND_IN_ATTRIBUTE="attribute value" says.
//
// `ENTER()` returns an error if the test has asked for this call to fail. `ACCEPT` defines a
// function that does nothing, and `ANSWER` one that only stores a value through its first
// parameter. An attribute that is not listed below reads as 1024, which serves both as a limit and
// as true.

#include "driver.h"

#include <stdio.h>
#include <stdlib.h>

static int gpu_count(void) {
  const char *count = getenv("STAND_IN_GPUS");
  return count ? (int)strtol(count, NULL, 10) : 1;
}

int attribute_of(int device, int attribute) {
  enum { WARP_SIZE = 10, MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
  enum { REGISTERS = 12, PCI_BUS = 33, PCI_DEVICE = 34, COPY_ENGINES = 40, PCI_DOMAIN = 50 };
  static const int known[] = {[WARP_SIZE] = 32, [MULTIPROCESSORS] = 9, [MAJOR] = 8,
                              [MINOR] = 6,      [PCI_DOMAIN] = 1,      [REGISTERS] = 65536,
                              [PCI_BUS] = 0x3b, [PCI_DEVICE] = 5,      [COPY_ENGINES] = 2};
  char *wish = getenv("STAND_IN_ATTRIBUTE");
  if (wish && device == gpu_count() - 1 && strtol(wish, &wish, 10) == attribute)
    return (int)strtol(wish, NULL, 10);
  return attribute <= MINOR && known[attribute] ? known[attribute] : 1024;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  ENTER();
  *value = attribute_of(device, attribute);
  return SUCCESS;
}

int cuDeviceGet(int *device, int ordinal) {
  ENTER();
  *device = ordinal;
  return SUCCESS;
}

int cuDeviceGetName(char *name, int size, int device) {
  ENTER();
  return snprintf(name, size, "Stand-in %d", device) < 0;
}

int cuDeviceGetUuid_v2(char uuid[static 16], int device) {
  ENTER();
  return snprintf(uuid, 16, "UUID of GPU %03d", device) < 0;
}

ACCEPT(cuInit)
ANSWER(cuDriverGetVersion, int, 12000)
ANSWER(cuDeviceGetCount, int, gpu_count())
ANSWER(cuDeviceTotalMem_v2, size_t, MEMORY_BYTES)
