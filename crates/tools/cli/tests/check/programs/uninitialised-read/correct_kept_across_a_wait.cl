// Local memory is filled before a wait, and read between barriers after it. The work-items wait for
// different children, and some for none.
//
// For the test runner: `launch` gives the global and local size.

// launch: 64 16
kernel void run(global int *out) {
  local int tile[16];
  int id = get_global_id(0), own = get_local_id(0);
  tile[own] = id;
  if (own % 4 != 0) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
      out[id] = id;
    });
    wait_for_children_sluice();
  }
  tile[own] += out[id];
  barrier(CLK_LOCAL_MEM_FENCE);
  int opposite = tile[15 - own];
  barrier(CLK_LOCAL_MEM_FENCE);
  tile[own] = opposite;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[100 + id] = tile[(own + 1) % 16];
}
