// The flag makes each child wait for the parent, and not the parent for them.
// error[child-result-race]: before its child has run
// count: 8
// launch: 2 1
kernel void run(global int *out) {
  global int *parts = out + 8 + 4 * get_global_id(0);
  for (int part = 0; part < 4; part++) {
    parts[part] = 0;
    void (^work)(void) = ^{
      parts[part] = part + 1;
      // ^ its child writes it here
    };
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), work);
    // ^ the child is enqueued here, with `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`
  }
  int total = 0;
  for (int part = 0; part < 4; part++)
    total += parts[part];
  // ^ `run` reads it here
  out[get_global_id(0)] = total;
}
