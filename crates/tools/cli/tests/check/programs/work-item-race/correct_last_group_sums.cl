// The last group to count itself adds up the results of all.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64 zeroed
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int is_last;
  out[10 + id] = id;
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (me == 0) {
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    is_last = atomic_inc(&out[0]) == get_num_groups(0) - 1;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (is_last) {
    out[500 + me] = out[10 + me] + out[74 + me] + out[138 + me] + out[202 + me];
    if (me == 0)
      out[0] = 0;
  }
}
