// Launch after launch reverses one sub-buffer into its neighbour, and then works in place on one
// buffer that is passed twice. Tiles are in a `local` argument, and groups have two dimensions.
// unchecked: nothing
#include "common.h"

static const char *source =
    SOURCE(kernel void run(global int *from, global int *to, local int *tile) {
      int me = get_local_linear_id(), start = 60 * (get_group_id(1) * 2 + get_group_id(0));
      tile[me] = from[start + me];
      barrier(CLK_LOCAL_MEM_FENCE);
      to[start + me] = tile[59 - me] + me;
    });

int main(void) {
  start();
  cl_kernel kernel = build(source, "-cl-std=CL2.0");
  cl_mem whole = new_buffer(2048);
  cl_mem halves[] = {sub_buffer(whole, 0, 1024), sub_buffer(whole, 1024, 1024)};
  CL(clSetKernelArg(kernel, 2, 60 * sizeof(cl_int), NULL));
  for (int turn = 0; turn < 8; turn++) {
    ARG(kernel, 0, halves[turn % 2]);
    ARG(kernel, 1, halves[turn / 2 % 2]);
    size_t items[] = {20, 12}, group[] = {10, 6};
    CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, items, group, 0, NULL, NULL));
  }
  return done();
}
