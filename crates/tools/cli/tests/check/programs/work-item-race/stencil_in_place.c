// One buffer is passed as both the source and the target of a stencil in two dimensions.
// error[work-item-race]: read and write
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build("kernel void run(global const int *from, global int *to) {"
                           "  int x = get_global_id(0), y = get_global_id(1);"
                           "  to[32 * y + x] = from[32 * (y ^ 1) + x] + 1;"
                           "}",
                           "");
  cl_mem grid = new_buffer(32 * 32 * sizeof(cl_int));
  ARG(kernel, 0, grid);
  ARG(kernel, 1, grid);
  CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){32, 32}, NULL, 0, NULL, NULL));
  return done();
}
