// A faulty kernel, to test `sluice check`. A child kernel's event is copied with no retain, and
// both copies are released.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported; `count` is how often it happens.

// launch: 4 4
// error[device-event-misuse]: released twice
// count: 4
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  clk_event_t first;
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &first,
                 child);
  clk_event_t copy = first;
  release_event(first);
  // ^ it was already released here
  release_event(copy);
  // ^ it is released here
}
