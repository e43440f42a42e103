// launch: 1 1
kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(100000), ^{
    atomic_inc(out);
  });
}
