// A kernel in which `sluice check` must find no mistake. A child kernel's global size is no
// multiple of its local size, which OpenCL C 2.0 allows.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(100, 64), child);
}
