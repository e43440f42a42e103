// A kernel in which `sluice check` must find no mistake. One child kernel takes one place in the
// device queue, however many work-items it has.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(100000), ^{
    atomic_inc(out);
  });
}
