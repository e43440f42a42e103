// The last group is smaller than the others, and not a whole number of vectors.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 123 50
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int tile[50];
  tile[me] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = tile[get_local_size(0) - 1 - me];
}
