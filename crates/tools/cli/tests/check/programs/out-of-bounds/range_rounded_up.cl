// A faulty kernel, to test `sluice check`. The range is larger than the buffer of 1000 elements,
// and the kernel does not test its index.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported; `count` is how often it happens.

// launch: 1024 64
// error[out-of-bounds]: write past the end of `out`, which has 1000 elements
// count: 24
kernel void run(global int *out) {
  out[get_global_id(0)] = 1;
  // ^ writes element 1000
}
