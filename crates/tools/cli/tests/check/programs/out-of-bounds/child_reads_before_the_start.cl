// A faulty kernel, to test `sluice check`. The first work-item of a child kernel reads element -1
// of a buffer.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported.

// launch: 1 1
// error[out-of-bounds]: read before the start of `out`
kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(100), ^{
    int at = get_global_id(0);
    out[500 + at] = out[at] - out[at - 1];
    // ^ reads element -1
  });
}
