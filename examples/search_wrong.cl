// search.cl with two common mistakes. DO NOT COPY THIS: it is here for `sluice check` to explain.
// It should count, for each place in a bitmap, the pixels in which a patch differs from it.
kernel void search(global const uchar *bitmap, int width, global const uchar *patch, int side,
                   global int *all_rows, global int *totals) {
  size_t place = get_global_linear_id();
  global const uchar *corner = &bitmap[get_global_id(1) * width + get_global_id(0)];
  global int *rows = &all_rows[place * side];

  void (^compare_row)(void) = ^{
    int y = get_global_id(0), differences = 0;
    for (int x = 0; x < side; x++)
      differences += corner[y * width + x] != patch[y * side + x];
    rows[y] = differences;
  };

  queue_t queue = get_default_queue();
  clk_event_t compared;
  if (enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(side), 0, NULL, &compared,
                     compare_row) != CLK_SUCCESS)
    return;
  release_event(compared);

  // The first mistake: the child has been enqueued, but may not even have started.
  int total = 0;
  for (int y = 0; y < side; y++)
    total += rows[y];
  totals[place] = total;

  // The second: this event has been released already.
  release_event(compared);
}
