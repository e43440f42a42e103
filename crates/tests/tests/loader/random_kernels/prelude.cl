// What every program of random kernels starts with. No two items ever race, so results are exact.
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
#define ROW (out + 17 * total + 8 * place)
#define LONG_ROW ((global ulong *)(out + 26 * total) + 3 * place)
#define RGB ((global uchar *)(out + 25 * total) + 3 * place)
#define RGBA ((global uchar *)(out + 32 * total) + 4 * place)
#define TRIPLE (out + 33 * total + 3 * place)
#define FLIPPED out[36 * total + (id ^ (u0 & 127 & -1 << u1))]

// Rows lie along the dimension `ALONG`, and follow one another in `ACROSS`.
#define COLUMN ((uint)get_local_id(ALONG))
#define COLUMNS ((uint)get_local_size(ALONG))
#define ME ((uint)get_local_id(ACROSS) * COLUMNS + COLUMN)
#define ITEMS ((uint)get_local_size(ACROSS) * COLUMNS)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE);

#define FINISH                                                                                     \
  {                                                                                                \
    uint digest = v0 + 3 * v1 + 5 * v2 + 7 * v3 + 11 * v4 + 13 * v5;                               \
    out[16 * total + id] = digest + q.x + 3 * q.y + 5 * q.z + 7 * q.w + words[digest & 7];         \
    return;                                                                                        \
  }
