// A faulty kernel, to test `sluice check`. It passes a child kernel's local and global size in the
// wrong order.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported; `count` is how often it happens.

// launch: 2 1
// error[suspect-range]: local size, 256, exceeds its global size, 64
// count: 2
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(64, 256), child);
  // ^ the child is enqueued here
}
