// A kernel in which `sluice check` must find no mistake. The parent sums values that its child
// kernel will overwrite once the parent has ended. Some of the old values are zero and some are
// not, since the host fills `out` with bytes of 7. So the checker must not take the sum for a
// premature read of the child's results.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
kernel void run(global int *out) {
  out[1] = out[2] = out[3] = 0;
  void (^clear)(void) = ^{
    out[1 + get_global_id(0)] = 0;
  };
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(4), clear);
  out[0] = out[1] + out[2] + out[3] + out[4];
}
