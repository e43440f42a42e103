// A kernel in which `sluice check` must find no mistake. One variable holds the events of many
// child kernels in turn, and each is released.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  clk_event_t done;
  for (int turn = 0; turn < 100; turn++) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &done,
                   child);
    release_event(done);
  }
}
