// A faulty kernel, to test `sluice check`. A child kernel reads what two others write, but its wait
// list has only the first.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported.

// launch: 1 1
// error[child-result-race]: a child reads `out[32]` while a sibling may write it
kernel void run(global int *out) {
  queue_t queue = get_default_queue();
  clk_event_t halves[2];
  void (^fill)(void) = ^{
    out[get_global_id(0)] = 1;
    // ^ a sibling writes it here
  };
  void (^join)(void) = ^{
    out[64] = out[0] + out[32];
    // ^ a child reads it here
  };
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(0, 32, 32), 0, NULL, &halves[0],
                 fill);
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(32, 32, 32), 0, NULL, &halves[1],
                 fill);
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, halves, NULL, join);
  release_event(halves[0]);
  release_event(halves[1]);
}
