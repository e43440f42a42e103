// launch: 1 1
// error[child-result-race]: while its child may write it
// count: 8
kernel void run(global int *out) {
  for (int part = 1; part <= 8; part++) {
    void (^work)(void) = ^{
      out[part] = part * part;
      // ^ its child writes it here
    };
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), work);
    // ^ enqueued here, with `CLK_ENQUEUE_FLAGS_NO_WAIT`
  }
  for (int part = 1; part <= 8; part++)
    out[0] += out[part];
  // ^ `run` reads it here
}

// A faulty kernel, to test `sluice check`. The parent sums its child kernels' results without
// waiting for them.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported; `count` is how often it happens.
//
// This comment comes last because a report that is quoted elsewhere cites the lines above.
