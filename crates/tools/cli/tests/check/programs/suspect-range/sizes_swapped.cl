// launch: 2 1
// error[suspect-range]: local size, 256, exceeds its global size, 64
// count: 2
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(64, 256), child);
  // ^ the child is enqueued here
}
