// Half of one vector lies past what was written.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 64 64
// error[uninitialised-read]: `tile`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[65];
  tile[me] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  int2 pair = vload2(0, tile + me);
  // ^ work-item 63 reads it here
  out[id] = pair.x + pair.y;
}
