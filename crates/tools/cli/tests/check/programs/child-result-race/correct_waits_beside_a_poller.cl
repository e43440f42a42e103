// One work-item waits for its child, while another of its group polls local memory for the result.
// The group then goes on by turns, and not behind any event.
//
// For the test runner: `launch` gives the global and local size.

// launch: 2 2
kernel void run(global int *out) {
  volatile local int result;
  result = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
      out[0] = 1;
    });
    wait_for_children_sluice();
    atomic_xchg(&result, out[0]);
  } else {
    while (atomic_or(&result, 0) == 0) {
    }
  }
}
