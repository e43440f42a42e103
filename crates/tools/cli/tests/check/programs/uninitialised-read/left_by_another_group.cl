// Only the first group sets what all test.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[uninitialised-read]: `limit`
kernel void run(global int *out) {
  int id = get_global_id(0);
  local int limit;
  if (id == 0)
    limit = 5;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int turn = 0; turn < (limit & 7); turn++)
    // ^ reads it here
    out[id]++;
}
