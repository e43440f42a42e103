// A faulty kernel, to test `sluice check`. Each work-item reads its neighbour's element of a local
// array, which has none for the last.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported; `count` is how often it happens.

// launch: 128 64
// error[out-of-bounds]: read past the end of `tile`, which has 64 elements
// count: 2
kernel void run(global int *out) {
  local int tile[64];
  size_t own = get_local_id(0);
  tile[own] = out[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = tile[own] + tile[own + 1];
  // ^ reads element 64
}
