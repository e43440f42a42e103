// Each work-item keeps to its own index, but the two arguments are one element apart in shared
// virtual memory.
// error[work-item-race]: read and write
#include "common.h"

int main(void) {
  start();
  cl_kernel kernel = build("kernel void run(global const int *from, global int *to) {"
                           "  to[get_global_id(0)] = from[get_global_id(0)] + 1;"
                           "}",
                           "");
  cl_int *values = clSVMAlloc(context, CL_MEM_READ_WRITE, 257 * sizeof(cl_int), 0);
  CL(clSetKernelArgSVMPointer(kernel, 0, values));
  CL(clSetKernelArgSVMPointer(kernel, 1, values + 1));
  LAUNCH(queue, kernel, 256, NULL, NULL);
  return done();
}
