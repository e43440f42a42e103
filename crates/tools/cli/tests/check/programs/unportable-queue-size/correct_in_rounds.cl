// A kernel in which `sluice check` must find no mistake. It enqueues thousands of child kernels in
// rounds, each of which fits in the device queue.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
void (^const child)(void) = ^{
};

void round_of_children(int round) {
  for (int i = 0; i < 200; i++)
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), child);
  if (round < 50)
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{
      round_of_children(round + 1);
    });
}

kernel void run(global int *out) { round_of_children(0); }
