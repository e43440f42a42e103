// The flag makes each child wait for the parent, and not the parent for them. That is no race.
// remark: before its child has run
// launch: 2 1
kernel void run(global int *out) {
  global int *parts = out + 8 + 4 * get_global_id(0);
  for (int part = 0; part < 4; part++) {
    parts[part] = 0;
    void (^work)(void) = ^{
      parts[part] = part + 1;
    };
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), work);
  }
  int total = 0;
  for (int part = 0; part < 4; part++)
    total += parts[part];
  out[get_global_id(0)] = total;
}
