// A faulty kernel, to test `sluice check`. A child kernel's event is put in a wait list after it
// has been released.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported.

// launch: 1 1
// error[device-event-misuse]: waited for after its release
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  queue_t queue = get_default_queue();
  clk_event_t first;
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &first, child);
  release_event(first);
  // ^ it was already released here
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &first, NULL, child);
  // ^ it is waited for here
}
