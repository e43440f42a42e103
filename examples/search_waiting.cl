// search.cl with Sluice's extension `cl_sluice_wait`: the parent waits for its child, and adds up
// the rows itself.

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

  // If the child is refused, the total stays at -1, and the host says so.
  queue_t queue = get_default_queue();
  if (enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(side), compare_row) !=
      CLK_SUCCESS)
    return;
  wait_for_children_sluice();

  int total = 0;
  for (int y = 0; y < side; y++)
    total += rows[y];
  totals[place] = total;
}
