// A kernel in which `sluice check` must find no mistake. A child kernel's event is retained once,
// and so may be released twice.
//
// For the test runner: `launch` gives the global and local size.

// launch: 4 4
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  clk_event_t first;
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &first,
                 child);
  clk_event_t copy = first;
  retain_event(copy);
  release_event(first);
  release_event(copy);
}
