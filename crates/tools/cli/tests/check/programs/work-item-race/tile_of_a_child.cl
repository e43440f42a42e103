// The work-items of a child race on its `local` parameter.
//
// For the test runner: `launch` gives the global and local size, `error` the expected report,
// and `^` marks the line above as a place that is reported.

// launch: 1 1
// error[work-item-race]: local memory
kernel void run(global int *out) {
  void (^reverse)(local void *) = ^(local void *memory) {
    local int *tile = memory;
    tile[get_local_id(0)] = get_global_id(0);
    // ^ writes it here
    out[get_global_id(0)] = tile[31 - get_local_id(0)];
    // ^ reads it here
  };
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(64, 32), reverse, 128u);
}
