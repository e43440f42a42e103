// A barrier does not wait for other groups.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[work-item-race]: of different groups
kernel void run(global int *out) {
  int id = get_global_id(0);
  out[id] = id;
  // ^ writes it here
  barrier(CLK_GLOBAL_MEM_FENCE);
  out[500 + id] = out[(id + 64) % 256];
  // ^ reads it here
}
