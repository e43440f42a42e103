// One work-item of each group adds to the total, with no atomic.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 128 64
// error[work-item-race]: of different groups
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  if (me == 0)
    out[7] += id + 1;
  // ^ , of group 1,
}
