// A kernel in which `sluice check` must find no mistake. A child kernel waits for the event of an
// earlier one, which also covers that one's own children.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
void fill_row(global int *row) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(8), ^{
    row[get_global_id(0)] = 1;
  });
}

kernel void run(global int *out) {
  clk_event_t filled;
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(8), 0, NULL, &filled, ^{
    fill_row(out + 8 * get_global_id(0));
  });
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(64), 1, &filled, NULL,
                 ^{
                   out[get_global_id(0)] *= 2;
                 });
  release_event(filled);
}
