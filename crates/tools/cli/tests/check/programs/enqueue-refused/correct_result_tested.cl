// The kernel does the work itself when its child is refused.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 1 1
kernel void run(global int *out) {
  ndrange_t range = ndrange_1D(8192, 8192);
  if (enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, range, ^{
        out[1] = 1;
      }))
    out[1] = 1;
}
