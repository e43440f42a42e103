// Only the active work-items of a tree sum reach the barrier.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 64 64
// error[barrier-divergence]: only 32 of a group's 64
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int part[64];
  part[me] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = 32; step > 0; step /= 2)
    if (me < step) {
      part[me] += part[me + step];
      barrier(CLK_LOCAL_MEM_FENCE);
      // ^ work-item 0 waits here for work-item 32
    }
  out[id] = part[0];
}
