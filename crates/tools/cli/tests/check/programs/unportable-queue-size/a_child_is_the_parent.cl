// launch: 1 1
// error[unportable-queue-size]: 500 children pending
void (^const child)(void) = ^{
};

void spawn(void) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), child);
  // ^ other drivers would drop children here
}

kernel void run(global int *out) {
  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(500), ^{
    spawn();
  });
}
