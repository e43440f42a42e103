// A kernel in which `sluice check` must find no mistake. A child kernel's range starts with an
// offset, which must not be taken for a small global size.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(4, 256, 64), child);
}
