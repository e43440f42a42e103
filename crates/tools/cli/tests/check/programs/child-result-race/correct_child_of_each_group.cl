// A kernel in which `sluice check` must find no mistake. Each work-group enqueues a child kernel
// after a barrier, and that reads only what the group wrote.
//
// For the test runner: `launch` gives the global and local size.

// launch: 128 64
kernel void run(global int *out) {
  global int *own = out + 64 * get_group_id(0);
  own[get_local_id(0)] = 1;
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0)
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(64), ^{
      atomic_add(out + 128, own[get_global_id(0)]);
    });
}
