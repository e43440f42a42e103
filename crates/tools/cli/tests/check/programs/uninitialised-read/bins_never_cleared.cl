// A histogram counts from whatever local memory held.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[uninitialised-read]: `bins`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int bins[16];
  atomic_inc(&bins[id % 16]);
  // ^ reads it here
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me < 16)
    atomic_add(&out[me], bins[me]);
  // ^ uses the result here
}
