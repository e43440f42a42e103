// A kernel in which `sluice check` must find no mistake. The parent makes a user event, which one
// of its child kernels sets and releases.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
kernel void run(global int *out) {
  clk_event_t gate = create_user_event();
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &gate, NULL, ^{
    out[1] = out[0];
  });
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
    out[0] = 1;
    set_user_event_status(gate, CL_COMPLETE);
    release_event(gate);
  });
}
