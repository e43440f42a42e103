// Two lanes of one vector store different values.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 8 8
// error[work-item-race]: write `out[0]`
kernel void run(global int *out) {
  int id = get_global_id(0);
  out[id / 2] = id;
  // ^ work-item 0 writes it here
  // ^ work-item 1 writes it here
}
