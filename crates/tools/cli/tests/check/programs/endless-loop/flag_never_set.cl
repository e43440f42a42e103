// Every work-item waits for a flag that none sets.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64 zeroed
// error[endless-loop]: can never leave a loop
kernel void run(global int *out) {
  int id = get_global_id(0);
  while (atomic_or(&out[999], 0) == 0) {
    // ^ spins here
  }
  out[id] = 1;
}
