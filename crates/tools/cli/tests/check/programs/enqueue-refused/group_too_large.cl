// The local size is above the limit.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 1 1
// error[enqueue-refused]: its range is not valid
kernel void run(global int *out) {
  ndrange_t range = ndrange_1D(8192, 8192);
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, range, ^{
    // ^ `CLK_INVALID_NDRANGE`
    out[1] = 1;
  });
}
