// A kernel in which `sluice check` must find no mistake. Its 256 child kernels just fit in the
// device queue of 16 KiB, since the checker counts 64 bytes for each.
//
// For the test runner: `launch` gives the global and local size.

// launch: 256 64
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), child);
}
