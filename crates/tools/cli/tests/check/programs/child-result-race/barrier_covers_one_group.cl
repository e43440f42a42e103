// A faulty kernel, to test `sluice check`. A child kernel reads what two work-groups write, but the
// barrier before its enqueue orders only one of them.
//
// For the test runner: `launch` gives the global and local size; `error` is the expected report;
// `^` marks the line above as a place that is reported.

// launch: 128 64
// error[child-result-race]: while its child may read it
kernel void run(global int *out) {
  out[get_global_id(0)] = 1;
  // ^ `run` writes it here
  barrier(CLK_GLOBAL_MEM_FENCE);
  void (^copy)(void) = ^{
    out[128 + get_global_id(0)] = out[get_global_id(0)];
    // ^ its child reads it here
  };
  if (get_global_id(0) == 0)
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(128), copy);
}
