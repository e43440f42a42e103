// The tile is read before `wait_group_events`.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[work-item-race]: `tile`
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[64];
  event_t copy = async_work_group_copy(tile, out + 500, 64, 0);
  // ^ writes it here
  out[id] = tile[63 - me];
  // ^ reads it here
  wait_group_events(1, &copy);
}
