// A kernel in which `sluice check` must find no mistake. Each work-item reads values that its child
// kernel overwrites. It does so after the other work-item has enqueued, but before its own enqueue.
//
// For the test runner: `launch` gives the global and local size.

// launch: 2 1
kernel void run(global int *out) {
  global int *own = out + 4 * get_global_id(0);
  own[0] = own[1] = 0;
  int total = own[0] + own[1];
  void (^refill)(void) = ^{
    own[get_global_id(0)] = total + 1;
  };
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(2), refill);
  own[2] += 1;
}
