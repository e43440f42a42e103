// A barrier for local memory is enough between reading a tile and writing it back.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[64];
  tile[me] = out[id];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id - me + 63 - me] = tile[me] + id;
}
