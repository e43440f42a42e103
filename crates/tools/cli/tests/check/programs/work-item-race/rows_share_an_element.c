// A kernel for one dimension is launched in two, so each element has several work-items.
// error[work-item-race]: write `sums[
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build("kernel void run(global int *sums) { sums[get_global_id(0)]++; }", "");
  cl_mem sums = new_buffer(32 * sizeof(cl_int));
  ARG(kernel, 0, sums);
  CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){32, 4}, NULL, 0, NULL, NULL));
  return done();
}
