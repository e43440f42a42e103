// A minimal OpenCL driver (ICD), for the tests of `sluice bench`. It has one CPU that only
// describes itself. Two macros configure it: `NAME` is the text of every query, and `ON_CONTEXT` is
// code that runs when a context is asked for, such as a crash or a hang.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef NAME
#define NAME "Stand-in"
#define ON_CONTEXT
#endif

static cl_icd_dispatch dispatch;
// It serves as both the platform and the device. All that a loader needs of an object is that it
// starts with a pointer to the dispatch table.
static const cl_icd_dispatch *const object = &dispatch;

static cl_int answer(const void *value, size_t size, void *out, size_t *needed) {
  if (out)
    memcpy(out, value, size);
  if (needed)
    *needed = size;
  return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t room, void *out,
                            size_t *needed) {
  const char *text = name == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd" : NAME;
  return answer(text, strlen(text) + 1, out, needed);
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *out,
                          size_t *needed) {
  if (name == CL_DEVICE_MAX_COMPUTE_UNITS)
    return answer(&(cl_uint){1}, sizeof(cl_uint), out, needed);
  return answer(NAME, sizeof NAME, out, needed);
}

static cl_int device_ids(cl_platform_id platform, cl_device_type type, cl_uint room,
                         cl_device_id *devices, cl_uint *count) {
  cl_uint found = (type & CL_DEVICE_TYPE_CPU) != 0;
  if (count)
    *count = found;
  if (devices && found)
    *devices = (cl_device_id)&object;
  return found ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *error) {
  ON_CONTEXT;
  *error = CL_DEVICE_NOT_AVAILABLE;
  return NULL;
}

static cl_int platform_ids(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  dispatch.clGetPlatformInfo = platform_info;
  dispatch.clGetDeviceIDs = device_ids;
  dispatch.clGetDeviceInfo = device_info;
  dispatch.clCreateContext = create_context;
  if (platforms)
    *platforms = (cl_platform_id)&object;
  if (count)
    *count = 1;
  return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
  if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0)
    return platform_ids;
  return strcmp(name, "clGetPlatformInfo") == 0 ? platform_info : NULL;
}
