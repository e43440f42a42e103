// The parent spins until its child has written a flag. That ends on Sluice, but OpenCL does not
// promise it.
//
// For the test runner: `launch` gives the global and local size, `error` and `help` the expected
// report, and `^` marks the line above as a place that is reported.

// launch: 1 1 zeroed
// error[child-result-race]: `run` reads `out[0]` while its child may write it
// help: polling for it is not portable
// help: `wait_for_children_sluice` of `cl_sluice_wait`
kernel void run(global int *out) {
  volatile global int *flag = out;
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
    *flag = 1;
    // ^ its child writes it here
  });
  while (*flag == 0) {
    // ^ `run` reads it here
  }
}
