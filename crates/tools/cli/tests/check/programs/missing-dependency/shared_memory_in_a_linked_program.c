// A faulty program, to test `sluice check`. A kernel from a linked program writes an element of
// shared virtual memory, which the second fill on another queue writes too.
//
// From the included helpers: `start` makes a context and the in-order queues `queue` and `other`,
// and `done` finishes them. `LAUNCH` enqueues without blocking, and its last two arguments are an
// event to wait for and one to return. `CL` asserts success.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported.

// error[missing-dependency]: nothing orders a fill and kernel `run`
#include "common.h"

int main(void) {
  start();
  const char *source = "kernel void run(global int *a) { a[1] = 1; }";
  cl_program object = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  CL(clCompileProgram(object, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
  cl_program program = clLinkProgram(context, 0, NULL, "", 1, &object, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "run", NULL);
  int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
  CL(clSetKernelArgSVMPointer(kernel, 0, shared + 4));
  LAUNCH(queue, kernel, 1, NULL, NULL);
  CL(clEnqueueSVMMemFill(other, shared, "", 1, 20, 0, NULL, NULL));
  CL(clEnqueueSVMMemFill(other, shared + 5, "", 1, 4, 0, NULL, NULL));
  // ^ the fill is enqueued here
  return done();
}
