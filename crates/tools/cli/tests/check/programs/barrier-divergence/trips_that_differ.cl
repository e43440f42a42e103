// Some work-items go round once more, and a helper has the barrier.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[barrier-divergence]: only 36 of
int total(int value) { return work_group_reduce_add(value); }

kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  for (int at = me; at < 100; at += 64)
    out[id] += total(at);
  // ^ reached from here
}
