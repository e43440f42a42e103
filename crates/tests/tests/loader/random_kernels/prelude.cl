// What every random kernel starts with. No two items ever race, so the results are exact.
#pragma OPENCL FP_CONTRACT OFF

typedef struct {
  uchar tag;
  ushort low;
  uint high;
} Record;

__attribute__((noinline)) uint stir(uint a, uint b) { return a * 31 + (b >> 3); }
__attribute__((noinline)) void bump(uint *place, uint by) { *place += by; }

// Each item has places of its own in `out`, laid out in several ways.
#define NEXT(k) out[(k) * total + id]
#define BACKWARDS out[4 * total - 1 - id]
#define THIRD(k) out[4 * total + 3 * id + (k)]
#define SCATTERED out[7 * total + id * 7919 % total]
#define QUAD ((global uint4 *)(out + 8 * total))[id]
#define BYTE ((global uchar *)(out + 12 * total))[id]
#define PAIR ((global ushort2 *)(out + 13 * total))[id]
#define LONG ((global ulong *)(out + 14 * total))[id]

#define FINISH                                                                                     \
  {                                                                                                \
    uint digest = v0 + 3 * v1 + 5 * v2 + 7 * v3 + 11 * v4 + 13 * v5;                               \
    out[16 * total + id] = digest + q.x + 3 * q.y + 5 * q.z + 7 * q.w + words[digest & 7];         \
    return;                                                                                        \
  }

// `in` holds 8192 random words, then 8192 copies of 3.
kernel void run(global const uint *in, global uint *out, global uint *tally, uint u0, uint u1) {
  local uint tile[256];
  local uint bins[8];
  uint total = get_global_size(0) * get_global_size(1);
  uint id = get_global_linear_id();
  int x = get_global_id(0) - get_global_offset(0), y = get_global_id(1);
  global const uchar *bytes = (global const uchar *)in;
  uint v0 = in[id], v1 = x, v2 = u0, v3 = 1, v4 = 2 * id + u1, v5 = y;
  uint4 q = (uint4)(id, u0, v0, 5);
  uint words[8] = {0}, others[4] = {1, 2, 3, u1};
  Record records[3] = {{1, 2, 3}, {4, 5, u0}, {7, 8, id}};
#define ME ((uint)get_local_linear_id())
#define ITEMS ((uint)(get_local_size(0) * get_local_size(1)))
  // BODY
  FINISH
}
