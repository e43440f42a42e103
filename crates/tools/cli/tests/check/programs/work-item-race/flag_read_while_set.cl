// Many work-items store one value, but one that stores nothing reads it too soon.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 64 64
// error[work-item-race]: `is_found`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int is_found;
  if (me == 0)
    is_found = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me % 5 == 1)
    is_found = 1;
  // ^ writes it here
  if (me == 62)
    out[id] = is_found;
  // ^ work-item 62 reads it here
}
