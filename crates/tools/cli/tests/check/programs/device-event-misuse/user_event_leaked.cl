// A faulty kernel, to test `sluice check`. A kernel makes a user event, and never releases it.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported; `count` is how often it happens.

// launch: 3 1
// error[device-event-misuse]: leaked
// count: 3
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  clk_event_t gate = create_user_event();
  // ^ it is made here
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &gate, NULL,
                 child);
  set_user_event_status(gate, CL_COMPLETE);
}
