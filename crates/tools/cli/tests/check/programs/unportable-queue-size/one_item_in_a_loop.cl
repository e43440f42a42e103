// launch: 1 1
// error[unportable-queue-size]: 257 children pending
void (^const child)(void) = ^{
};

kernel void run(global int *out) {
  for (int i = 0; i < 257; i++)
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), child);
  // ^ other drivers would drop children here
}
