// Sorts random keys with one launch of a recursive kernel, whose work-items wait for their
// children.
//
//     make merge_sort && sluice run -- ./merge_sort

#include "common.h"

enum { COUNT = 100000 };

static cl_uint keys[COUNT], sorted[COUNT];

static int compare(const void *left, const void *right) {
  cl_uint a = *(const cl_uint *)left, b = *(const cl_uint *)right;
  return (a > b) - (a < b);
}

int main(void) {
  cl_uint noise = 1;
  for (int i = 0; i < COUNT; i++) {
    noise = noise * 1664525 + 1013904223;
    keys[i] = noise >> 12;
  }

  cl_int status;
  cl_device_id device = choose_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  CHECK(status);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  CHECK(status);
  cl_command_queue device_queue = create_device_queue(context, device);
  cl_program program = build_file(context, device, "merge_sort.cl", "-cl-std=CL2.0");
  cl_kernel kernel = clCreateKernel(program, "merge_sort", &status);
  CHECK(status);

  cl_mem device_keys = create_buffer(context, sizeof keys, keys);
  cl_mem device_copy = create_buffer(context, sizeof keys, keys);
  cl_int count = COUNT;
  CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &device_keys));
  CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), &device_copy));
  CHECK(clSetKernelArg(kernel, 2, sizeof count, &count));

  size_t one = 1;
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
  CHECK(clEnqueueReadBuffer(queue, device_keys, CL_TRUE, 0, sizeof sorted, sorted, 0, NULL, NULL));

  qsort(keys, COUNT, sizeof keys[0], compare);
  if (memcmp(keys, sorted, sizeof keys) != 0)
    FAIL("the device's order differs from that of qsort");
  printf("sorted %d keys, from %u to %u\n", COUNT, sorted[0], sorted[COUNT - 1]);

  CHECK(clReleaseMemObject(device_copy));
  CHECK(clReleaseMemObject(device_keys));
  CHECK(clReleaseKernel(kernel));
  CHECK(clReleaseProgram(program));
  CHECK(clReleaseCommandQueue(device_queue));
  CHECK(clReleaseCommandQueue(queue));
  CHECK(clReleaseContext(context));
}
