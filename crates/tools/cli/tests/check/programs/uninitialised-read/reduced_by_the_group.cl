// The values reach the work-item that stores them through a work-group function.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 64 64
// error[uninitialised-read]: `tile`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[64];
  if (me < 60)
    tile[me] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  int sum = work_group_reduce_add(tile[me]);
  // ^ work-item 60 reads it here
  if (me == 0)
    out[0] = sum;
}
