// The last group returns in part before its barrier.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[barrier-divergence]: only 58 of a group's 64
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[64];
  if (id >= 250)
    return;
  tile[me] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  // ^ work-item 192 waits here for work-item 250
  out[id] = tile[63 - me];
}
