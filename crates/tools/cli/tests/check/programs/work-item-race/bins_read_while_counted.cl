// No barrier follows the counting.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[work-item-race]: read and write `bins`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int bins[64];
  bins[me] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_inc(&bins[id * 7 % 64]);
  // ^ writes it atomically here
  atomic_add(&out[me], bins[me]);
  // ^ reads it here
}
