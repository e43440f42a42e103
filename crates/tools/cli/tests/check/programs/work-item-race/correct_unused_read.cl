// A value that is never used cannot be raced on.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0);
  int next = out[id + 1];
  next *= 2;
  out[id] = id;
}
