// Every form of device-side enqueue builds, and every block is inlined.
// This is a compiler test: the LLVM IR must hold no `not ir:` text.

// options: -cl-std=CL3.0
// not ir: define internal
// not ir: @__block_literal_global
typedef struct {
  float4 rows[9];
} Table;
global int counter;
void (^const count)(void) = ^{
  counter++;
};

kernel void k(global ulong *out, Table table, char3 small, queue_t queue) {
  size_t sizes[] = {2, 3, 4};
  clk_event_t events[3] = {create_user_event(), CLK_NULL_EVENT};
  void (^pick)(void) = ^{
    out[0] = table.rows[out[1]].x + small.z;
    size_t cube[] = {1, 2, 3};
    enqueue_kernel(queue, 0, ndrange_3D(cube), count);
  };
  pick();
  enqueue_kernel(queue, 0, ndrange_1D(4), pick);
  enqueue_kernel(queue, 0, ndrange_2D(sizes), 1, events, events + 1, pick);
  void (^share)(local void *) = ^(local void *room) {
    *(local int *)room = 1;
  };
  enqueue_kernel(queue, 0, ndrange_1D(4, 2), share, 4u);
  enqueue_kernel(queue, 0, ndrange_1D(1, 4, 2), 0, NULL, NULL, share, out[0]);
  enqueue_marker(queue, 2, events, events + 2);
  retain_event(events[2]);
  capture_event_profiling_info(events[2], CLK_PROFILING_COMMAND_EXEC_TIME, out);
  set_user_event_status(events[0], CL_COMPLETE);
  release_event(events[0]);
  out[2] = get_kernel_work_group_size(pick) + get_kernel_preferred_work_group_size_multiple(share);
  // The last two are Sluice's extension: how many child kernels are pending, and how many more fit.
  out[3] = is_valid_event(events[1]) + get_pending_children_sluice() + get_child_room_sluice();
}
