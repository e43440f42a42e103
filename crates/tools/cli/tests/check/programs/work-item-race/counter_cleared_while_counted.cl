// No barrier follows the clearing of a counter.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 64 64
// error[work-item-race]: write `count`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int count;
  if (me == 0)
    count = 0;
  // ^ work-item 0 writes it here
  atomic_inc(&count);
  // ^ writes it atomically here
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = count;
}
