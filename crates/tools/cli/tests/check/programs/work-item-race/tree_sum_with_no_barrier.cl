// A tree sum whose loop lacks its barrier.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[work-item-race]: of one group read and write `part`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int part[64];
  part[me] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = 32; step > 0; step /= 2)
    if (me < step)
      part[me] += part[me + step];
  // ^ reads it here
  // ^ writes it here
  if (me == 0)
    out[get_group_id(0)] = part[0];
}
