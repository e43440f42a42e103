// A kernel in which `sluice check` must find no mistake. The range is larger than the buffer of
// 1000 elements, but the kernel tests its index.
//
// For the test runner: `launch` gives the global and local size.

// launch: 1024 64
kernel void run(global int *out) {
  if (get_global_id(0) < 1000)
    out[get_global_id(0)] = 1;
}
