// The parent waits for one of two children, and reads the other's result.
//
// For the test runner: `launch` gives the global and local size, `error` and `help` the expected
// report, and `^` marks the line above as a place that is reported.

// launch: 1 1
// error[child-result-race]: `run` reads `out[2]` while its child may write it
kernel void run(global int *out) {
  clk_event_t first;
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &first, ^{
    out[1] = 1;
  });
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
    out[2] = 2;
    // ^ its child writes it here
  });
  wait_for_events_sluice(1, &first);
  release_event(first);
  out[0] = out[1] + out[2];
  // ^ `run` reads it here
}
