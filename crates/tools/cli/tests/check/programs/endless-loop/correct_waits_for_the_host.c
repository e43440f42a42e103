// A kernel spins for longer than a hang takes to be found, until the host sets a flag in shared
// virtual memory.
#include "common.h"

#include <stdatomic.h>

int main(void) {
  start();
  cl_kernel kernel = build(
      "kernel void run(global atomic_int *flag) { while (!atomic_load(flag)); }", "-cl-std=CL2.0");
  cl_svm_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
  atomic_int *flag = clSVMAlloc(context, flags, sizeof *flag, 0);
  atomic_store(flag, 0);
  CL(clSetKernelArgSVMPointer(kernel, 0, flag));
  LAUNCH(queue, kernel, 1, NULL, NULL);
  CL(clFlush(queue));
  sleep(4);
  atomic_store(flag, 1);
  return done();
}
