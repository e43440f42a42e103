// A faulty kernel, to test `sluice check`. One work-item enqueues one more child kernel than
// another driver could fit in the device queue, which has 16 KiB. The checker counts 64 bytes for
// each.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported.

// launch: 1 1
// error[unportable-queue-size]: 257 children pending
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  for (int i = 0; i < 257; i++)
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), child);
  // ^ other drivers would drop children here
}
