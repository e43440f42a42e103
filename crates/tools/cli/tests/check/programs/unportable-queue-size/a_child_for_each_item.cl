// A faulty kernel, to test `sluice check`. Each work-item enqueues a child kernel. Sluice runs them
// all, but another driver could not fit them in the device queue.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported.

// launch: 1000 8
// error[unportable-queue-size]: pending, which take 72000 bytes, but the device queue has 16384
kernel void run(global int *out) {
  void (^count)(void) = ^{
    atomic_inc(out);
  };
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), count);
  // ^ other drivers would drop children here
}
