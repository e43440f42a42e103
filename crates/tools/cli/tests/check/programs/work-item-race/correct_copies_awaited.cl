// A tile is copied in, changed and copied out.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[100];
  global int *own = out + 100 * get_group_id(0);
  event_t copy = async_work_group_copy(tile, own, 100, 0);
  wait_group_events(1, &copy);
  tile[99 - me] += id;
  barrier(CLK_LOCAL_MEM_FENCE);
  copy = async_work_group_copy(own, tile, 100, 0);
  wait_group_events(1, &copy);
}
