// The step of a tree sum is never below 0.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 64 64
// error[endless-loop]: can never leave a loop
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int part[64];
  part[me] = id;
  for (int step = get_local_size(0) / 2; step >= 0; step /= 2) {
    // ^ spins here
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < step)
      part[me] += part[me + step];
  }
  out[id] = part[me];
}
