// The queue is not one, and the result goes into a variable that is never read.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 4 4
// error[enqueue-refused]: its queue is not a device queue
// count: 4
kernel void run(global int *out) {
  queue_t queue = CLK_NULL_QUEUE;
  int status = enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{
    // ^ `CLK_INVALID_QUEUE`
    out[1] = 1;
  });
}
