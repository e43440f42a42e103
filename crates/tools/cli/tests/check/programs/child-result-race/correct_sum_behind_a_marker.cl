// A kernel in which `sluice check` must find no mistake. A child kernel sums the results of eight
// others, and waits for them through a marker.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1 1
kernel void run(global int *out) {
  queue_t queue = get_default_queue();
  clk_event_t parts[8], all;
  for (int part = 0; part < 8; part++)
    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &parts[part], ^{
      out[1 + part] = part * part;
    });
  enqueue_marker(queue, 8, parts, &all);
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &all, NULL, ^{
    for (int part = 0; part < 8; part++)
      out[0] += out[1 + part];
  });
  for (int part = 0; part < 8; part++)
    release_event(parts[part]);
  release_event(all);
}
