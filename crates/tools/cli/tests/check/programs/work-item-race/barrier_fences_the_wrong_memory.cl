// The barrier orders local memory, but the values pass through global memory.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[work-item-race]: of one group read and write `out[
kernel void run(global int *out) {
  int id = get_global_id(0);
  out[id] = id;
  // ^ writes it here
  barrier(CLK_LOCAL_MEM_FENCE);
  out[500 + id] = out[id ^ 1];
  // ^ reads it here
}
