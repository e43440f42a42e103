// A faulty kernel, to test `sluice check`. It passes an offset and a size to the `ndrange_1D` that
// takes a global and a local size.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported.

// launch: 1 1
// error[suspect-range]: local size, 100, exceeds its global size, 0
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  size_t start = 0, count = 100;
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(start, count), child);
  // ^ the child is enqueued here
}
