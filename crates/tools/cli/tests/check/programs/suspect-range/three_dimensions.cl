// launch: 1 1
// error[suspect-range]: local size, 4, exceeds its global size, 2 in dimension 2
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  size_t all[] = {8, 8, 2}, group[] = {4, 4, 4};
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_3D(all, group), child);
  // ^ the child is enqueued here
}
