// launch: 1 1
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(4, 256, 64), child);
}
