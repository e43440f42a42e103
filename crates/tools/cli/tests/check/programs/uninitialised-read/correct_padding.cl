// Structs and vectors of three are copied with their padding.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 64 64
// unchecked: nothing
typedef struct {
  int tag;
  long value;
  char mark;
} Record;

kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local Record records[64];
  local float3 points[64];
  local int4 halves[64];
  records[me].tag = me, records[me].value = id, records[me].mark = 1;
  points[me].x = id, points[me].y = 1, points[me].z = 2;
  halves[me].s01 = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  Record copy = records[63 - me];
  copy.value++;
  ((global Record *)out)[me] = copy;
  if (me < 32)
    ((global Record *)(out + 384))[me] = records[me];
  ((global float3 *)(out + 600))[me] = points[63 - me];
  int4 half_set = halves[63 - me];
  out[900 + me] = half_set.x + half_set.y;
}
