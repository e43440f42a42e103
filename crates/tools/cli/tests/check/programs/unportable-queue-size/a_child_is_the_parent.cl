// A faulty kernel, to test `sluice check`. The work-items of a child kernel enqueue more kernels
// than another driver could fit in the device queue.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported.

// launch: 1 1
// error[unportable-queue-size]: 500 children pending
void (^const child)(void) = ^{
};

void spawn(void) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), child);
  // ^ other drivers would drop children here
}

kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(500), ^{
    spawn();
  });
}
