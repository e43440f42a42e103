// One component of each vector is left out.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[uninitialised-read]: `points`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int4 points[64];
  points[me].xy = (int2)(id, 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = points[63 - me].z;
  // ^ reads it here
}
