// A loop over tiles lacks the barrier at its end.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[work-item-race]: `tile`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[64];
  int sum = 0;
  for (int turn = 0; turn < 4; turn++) {
    tile[me] = id + turn;
    // ^ writes it here
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int at = 0; at < 64; at++)
      sum += tile[at];
    // ^ reads it here
  }
  out[id] = sum;
}
