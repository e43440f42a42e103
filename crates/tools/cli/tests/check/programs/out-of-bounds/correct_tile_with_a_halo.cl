// A kernel in which `sluice check` must find no mistake. Each work-item reads its neighbour's
// element of a local array, which has one to spare for the last.
//
// For the test runner: `launch` gives the global and local size.

// launch: 128 64
kernel void run(global int *out) {
  local int tile[65];
  size_t own = get_local_id(0);
  tile[own] = out[get_global_id(0)];
  if (own == 63)
    tile[64] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = tile[own] + tile[own + 1];
}
