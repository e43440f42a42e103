// Each work-item writes four bytes, but they are three apart.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 256 64
// error[work-item-race]: write `out[
kernel void run(global int *out) {
  int id = get_global_id(0);
  vstore4((uchar4)(id, 1, 2, 3), 0, (global uchar *)out + 3 * id + 4);
  // ^ writes it here
}
