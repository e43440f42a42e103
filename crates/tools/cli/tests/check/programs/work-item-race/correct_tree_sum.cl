// A tree sum, and a scan with two barriers in each step.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int part[64], scan[64];
  part[me] = scan[me] = id;
  for (int step = 32; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < step)
      part[me] += part[me + step];
  }
  for (int step = 1; step < 64; step *= 2) {
    int before = me >= step ? scan[me - step] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    scan[me] += before;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[id] = scan[me] + part[0];
}
