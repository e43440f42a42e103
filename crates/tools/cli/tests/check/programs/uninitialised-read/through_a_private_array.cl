// The value waits in a private array before it is used.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[uninitialised-read]: `tile`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[66];
  tile[me + 1] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  int window[3];
  for (int at = 0; at < 3; at++)
    window[at] = tile[me + at];
  // ^ reads it here
  out[id] = window[id % 3];
  // ^ uses the result here
}
