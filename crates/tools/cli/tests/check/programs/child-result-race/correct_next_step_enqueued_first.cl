// A kernel in which `sluice check` must find no mistake. The parent enqueues the next step of a
// computation before it does its own. It reads only zeros, which its child later overwrites, and so
// looks like a parent that collects results too soon. But the child uses what the parent writes,
// which shows that the order is meant.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
kernel void run(global int *out) {
  global int *from = out, *to = out + 8;
  for (int i = 0; i < 8; i++)
    from[i] = 0;
  void (^next)(void) = ^{
    from[get_global_id(0)] = to[get_global_id(0)] + 1;
  };
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(8), next);
  for (int i = 0; i < 8; i++)
    to[i] = from[i] + 1;
}
