// The last work-item reads an element that none has loaded.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 64 64
// error[uninitialised-read]: `tile`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[65];
  tile[me] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = tile[me] + tile[me + 1];
  // ^ work-item 63 reads it here
}
