// Each side of a test has a barrier of its own.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[barrier-divergence]: different barriers
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  if (me % 2) {
    out[id] = 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    // ^ waits here
  } else {
    barrier(CLK_GLOBAL_MEM_FENCE);
    // ^ waits here
    out[id] = 2;
  }
}
