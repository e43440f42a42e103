// Work-items write neighbouring bytes, fields and components.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
typedef struct {
  short low, high;
} Pair;

kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local uchar bytes[64];
  local Pair pairs[32];
  bytes[me] = id;
  if (me % 2)
    pairs[me / 2].low = id;
  else
    pairs[me / 2].high = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  ((global uchar *)out)[id] = bytes[63 - me];
  ((global short *)(out + 100))[id] = pairs[me / 2].low + pairs[me / 2].high;
  vstore3((uchar3)(id, 1, 2), id, (global uchar *)(out + 300));
}
