// A child that waits for its parent follows what every work-item does after a wait, and the
// children that those waited for. One such child is enqueued before a wait, and one after.
//
// For the test runner: `launch` gives the global and local size.

// launch: 8 4
void sum_later(global int *out, int into) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{
    for (int at = 0; at < 24; at++)
      out[into] += out[at];
  });
}

kernel void run(global int *out) {
  int id = get_global_id(0);
  out[id] = id;
  if (id == 0) {
    sum_later(out, 100);
    return;
  }
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
    out[8 + id] = id;
  });
  wait_for_children_sluice();
  out[16 + id] = out[8 + id];
  if (id == 5)
    sum_later(out, 101);
}
