// Idle work-items compute with the unset edge of a tile, and store nothing.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[65], doubled[64];
  if (id < 250)
    tile[me] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  int2 pair = vload2(0, tile + me);
  int next = pair.y, window[2];
  doubled[me] = 2 * pair.x;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int at = 0; at < 2; at++)
    window[at] = doubled[me] + at;
  int sum = window[id % 2] + (me < 63 && id < 249 ? next : 0) + next * (me < 9);
  if (id < 250)
    out[id] = sum;
}
