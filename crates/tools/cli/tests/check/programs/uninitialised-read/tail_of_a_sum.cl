// The last group fills only part of what it sums.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[uninitialised-read]: `part`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int part[64];
  if (id < 250)
    part[me] = id;
  for (int step = 32; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < step)
      part[me] += part[me + step];
    // ^ reads it here
  }
  if (me == 0)
    out[get_group_id(0)] = part[0];
  // ^ work-item 192 uses the result here
}
