// Values pass within sub-groups, and through work-group functions.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[64];
  tile[me] = id;
  sub_group_barrier(CLK_LOCAL_MEM_FENCE);
  int first = tile[me - get_sub_group_local_id()];
  out[id] = work_group_scan_inclusive_add(first) + work_group_broadcast(id, 3) +
            sub_group_reduce_max(id) + work_group_any(me == 5);
}
