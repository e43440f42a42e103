// The kernel of `write_then_kernel.c`, a test of `sluice check`. For the test runner, `^` marks the
// line above as a place that is reported.
kernel void run(global int *in, global int *out) {
  size_t i = get_global_id(0);
  int value = in[i];
  // ^ it reads them here
  out[i] = value;
}
