// A faulty kernel, to test `sluice check`. Each element is read by twelve child kernels, and
// written by one that waits for all but one of them.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `count` is how often it happens.

// launch: 1 1
// error[child-result-race]: while a sibling may
// count: 12
#define READERS 12

kernel void run(global int *out) {
  queue_t queue = get_default_queue();
  clk_event_t read[READERS], awaited[READERS];
  for (int reader = 0; reader < READERS; reader++)
    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(READERS), 0, NULL, &read[reader], ^{
      out[100 + READERS * reader + get_global_id(0)] = out[get_global_id(0)];
    });
  for (int left_out = 0; left_out < READERS; left_out++) {
    for (int at = 0; at < READERS - 1; at++)
      awaited[at] = read[at + (at >= left_out)];
    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), READERS - 1, awaited, NULL, ^{
      out[left_out] = 0;
    });
  }
  for (int reader = 0; reader < READERS; reader++)
    release_event(read[reader]);
}
