// Neither `volatile` nor a fence makes a work-item wait.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[work-item-race]: `tile`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  volatile local int tile[64];
  tile[me] = id;
  // ^ writes it here
  mem_fence(CLK_LOCAL_MEM_FENCE);
  out[id] = tile[(me + 1) % 64];
  // ^ reads it here
}
