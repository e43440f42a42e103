// Counts, for each place in a bitmap, the pixels in which a patch differs from it.
//
// A place's work-item enqueues a child with a work-item for each row of the patch. In standard
// OpenCL C it cannot wait for that child, so it leaves adding up the rows to a second child, which
// can. `search_waiting.cl` does wait.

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
  void (^add_rows)(void) = ^{
    int total = 0;
    for (int y = 0; y < side; y++)
      total += rows[y];
    totals[place] = total;
  };

  // If either child is refused, the total stays at -1, and the host says so.
  queue_t queue = get_default_queue();
  clk_event_t compared;
  if (enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(side), 0, NULL, &compared,
                     compare_row) != CLK_SUCCESS)
    return;
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &compared, NULL, add_rows);
  release_event(compared);
}
