// launch: 1 1
// error[suspect-range]: local size, 100, exceeds its global size, 0
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  size_t start = 0, count = 100;
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(start, count), child);
  // ^ the child is enqueued here
}
