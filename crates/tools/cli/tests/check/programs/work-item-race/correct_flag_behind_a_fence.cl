// A `volatile` flag publishes a value, as in OpenCL C 1.x.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64 zeroed
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  volatile global int *ready = out;
  if (id == 0) {
    out[1] = 42;
    write_mem_fence(CLK_GLOBAL_MEM_FENCE);
    *ready = 1;
  } else if (me == 63) {
    while (!*ready) {
    }
    read_mem_fence(CLK_GLOBAL_MEM_FENCE);
    out[id] = out[1];
  }
}
