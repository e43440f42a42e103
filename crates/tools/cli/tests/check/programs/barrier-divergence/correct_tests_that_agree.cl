// The tests differ between groups, or depend on data, but agree within each group.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int turns;
  if (get_group_id(0) == 1)
    return;
  if (me == 0)
    turns = get_group_id(0) + 2;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int turn = 0; turn < turns; turn++) {
    if (me < turn)
      out[id]++;
    if (id / 64 == turn)
      barrier(CLK_GLOBAL_MEM_FENCE);
  }
  if (me > 5)
    return;
  out[id]++;
}
