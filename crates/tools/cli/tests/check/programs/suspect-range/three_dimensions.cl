// A faulty kernel, to test `sluice check`. A child kernel's local size exceeds its global size in
// the last dimension only.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported.

// launch: 1 1
// error[suspect-range]: local size, 4, exceeds its global size, 2 in dimension 2
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  size_t all[] = {8, 8, 2}, group[] = {4, 4, 4};
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_3D(all, group), child);
  // ^ the child is enqueued here
}
