// A program-scope variable is counted up with no atomic.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[work-item-race]: `calls`
global int calls;

kernel void run(global int *out) {
  int id = get_global_id(0);
  out[id] = calls++;
  // ^ reads and writes it here
}
