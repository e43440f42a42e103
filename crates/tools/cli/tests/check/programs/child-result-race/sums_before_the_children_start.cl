// A kernel in which `sluice check` must find no mistake. The parent sums values that its child
// kernels have yet to write. The flag makes each child wait for the parent, and not the parent for
// them. That is no race, but is probably not what was meant.
//
// For the test runner: `launch` gives the global and local size; `remark` is a note that the
// checker must print.

// remark: before its child has run
// launch: 2 1
kernel void run(global int *out) {
  global int *parts = out + 8 + 4 * get_global_id(0);
  for (int part = 0; part < 4; part++) {
    parts[part] = 0;
    void (^work)(void) = ^{
      parts[part] = part + 1;
    };
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), work);
  }
  int total = 0;
  for (int part = 0; part < 4; part++)
    total += parts[part];
  out[get_global_id(0)] = total;
}
