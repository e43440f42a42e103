// A kernel in which `sluice check` must find no mistake. A child kernel uses negative indices from
// a pointer just past the end of a buffer of 1000 elements.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
kernel void run(global int *out) {
  global int *end = out + 1000;
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1000), ^{
    end[-1 - (int)get_global_id(0)] = 1;
  });
}
