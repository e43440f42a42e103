// The macros and helpers with which every program of random test kernels starts. Their results are
// compared with an interpreter's, so nothing that a kernel stores may depend on a race, on the
// order of atomics or on a choice of the implementation.
//
// The macros use names that the kernel declares (see `general.cl`):
// - `total` is the number of work-items in the launch.
// - `id` is this work-item's index among them, as a `uint`. `place` is the same as a `size_t`.
// - `x` and `y` are its column and row in the launch.
// - `count` is a counter in local memory.
// - `v0` to `v5`, the vector `q` and the array `words` are what the random statements work on.
// - `ALIGN` is a random power of two.
#pragma OPENCL FP_CONTRACT OFF

// `in` holds 8192 random words, then 8192 copies of 3. In some launches `alias[shift + n]` is the
// same word as `out[n]`. `spare` has a word for each item. `u0` is any number, and `u1` is below 6.
#define PARAMETERS                                                                                 \
  global const uint *in, global uint *out, global uint *tally, global uint *alias, uint shift,     \
      local uint *spare, uint u0, uint u1
// The further parameters of a kernel that uses images. `picture` holds random pixels to read.
// `canvas` has a pixel for each item to write.
#define PICTURES , read_only image2d_t picture, read_write image2d_t canvas

typedef struct {
  uchar tag;
  ushort low;
  uint high;
} Record;

typedef union {
  uint word;
  float real;
  ushort halves[2];
} Pun;

constant uint TABLE[4] __attribute__((aligned(512))) = {3, 1, 4, 1};
constant sampler_t EDGE =
    CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t BORDER = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

__attribute__((noinline)) uint stir(uint a, uint b) { return a * 31 + (b >> 3); }
__attribute__((noinline)) void bump(uint *place, uint by) { *place += by; }
uint fold(long value) { return (uint)value + 3 * (uint)(value >> 32); }
int cell(float real) { return clamp(convert_int(real), 0, 7); }
uint fold3(uint3 value) { return value.x + 3 * value.y + 5 * value.z; }
uint fold8(uint8 value) {
  return fold3(value.s012) + 7 * fold3(value.s345) + (value.s6 ^ value.s7);
}
void set_real(global float *place, uint whole) { *place = whole & 1023; }

// A ticket is a number taken from an atomic counter. Whichever work-item gets it adds it to `tally`
// once, so that buffer comes out the same in any order. The first 32 words of `tally` are counters,
// of which word 13 gives out tickets. Tickets are summed in the 64 words after those.
#define TICKETS(n) atomic_add(tally + 13, n)
#define REDEEM(ticket) atomic_add(tally + 32 + (ticket) % 64, ticket);

// Replaces `old`, the word at `at`, with `next`, by compare-and-swap.
#define UPDATE(at, next)                                                                           \
  uint old, seen = atomic_or(at, 0);                                                               \
  do                                                                                               \
    old = seen;                                                                                    \
  while ((seen = atomic_cmpxchg(at, old, next)) != old);

// The compiler counts each case of a `switch` as a long piece of code, so a function with this is
// too large to inline twice. The generator defines `MANY_CASES`. `n` is always small.
#define BULK(n, statement)                                                                         \
  if (n > 99)                                                                                      \
    switch (n) { MANY_CASES statement; }

uint far_sum(global const uint *from, uint seed, uint small) {
  BULK(small, return from[7])
  if (seed % 5 == 0)
    return *from;
  for (uint n = seed % 4; n; n--)
    seed = seed * 3 + from[n] / (n + small);
  return seed;
}
uint4 far_turn(uint4 quad, int is_back, uint small) {
  BULK(small, quad /= small)
  return is_back ? quad.wxyz + small : quad.yzwx * quad.x;
}
void far_mix(uint *to, uint *from, uint seed, uint small) {
  BULK(small, to[0] = 1)
  uint own[4] = {seed, 1, from[0], small};
  own[seed & 3] += from[seed >> 2 & 3];
  ((uchar *)to)[seed % 7] ^= own[small & 3];
  if (seed & 16)
    to[1] += own[from[1] & 3];
}
void far_record(Record *to, Record from, uint small) {
  BULK(small, to->tag = 1)
  from.high += to->low + small;
  if (from.high & 1)
    *to = from;
}
void far_outer(uint *own, global uint *mine, uint seed, uint small) {
  uint inner[4] = {*mine, seed, 2, 3};
  BULK(small, *mine = 1)
  far_mix(own + 1, inner, seed, small);
  far_mix(inner, own, *mine, small);
  *mine += inner[seed & 3];
}

// These pass on values that may never have been set.
uint reserve(global uint *tally, int is_setter, uint n) {
  uint first;
  if (is_setter)
    first = TICKETS(n);
  return first;
}
void reserve_into(uint *first, global uint *tally, int is_setter, uint n) {
  if (is_setter)
    *first = TICKETS(n);
}
uint pass(uint value) { return value; }
uint from_lane(uint value, uint lane) { return sub_group_broadcast(value, lane); }

// Each item has elements of its own in `out`, laid out in several ways. Each layout starts at its
// own multiple of `total` words. 7919 is a prime, so multiplying by it permutes the ids.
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
#define LATER(k) (out + 128 + (k) * total)
#define OCTET ((global uint8 *)LATER(40))[place]
#define PACKED ((global float *)LATER(48))
#define PADDED ((global float3 *)LATER(52))[id]
#define PIXELS ((global uchar *)LATER(56))
#define PADDED_PIXEL ((global uchar3 *)LATER(57))[place]
#define INTERLEAVED(k) LATER(58)[2 * id + (k)]
#define STRIDED LATER(60)[(u1 + 1) * id]
#define TRANSPOSED LATER(66)[x * get_global_size(ACROSS) + y]
#define SHORTS ((global ushort *)LATER(67))
#define DOUBLES ((global double2 *)LATER(68))[place]
#define ALIAS(k) alias[shift + (k) * total + id]
// The compiler cannot tell that this is 0.
#define ZERO (u1 >> 8)

// Rows lie along the dimension `ALONG`, and follow one another in `ACROSS`.
#define COLUMN ((uint)get_local_id(ALONG))
#define COLUMNS ((uint)get_local_size(ALONG))
#define ME ((uint)get_local_id(ACROSS) * COLUMNS + COLUMN)
#define ITEMS ((uint)get_local_size(ACROSS) * COLUMNS)
#define MIRRORED (id - COLUMN + (COLUMNS - 1 - COLUMN))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE);
#define SYNC_ALL barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
// Marks a statement in which items read what another is writing, but do not use it.
#define HARMLESS_RACE
#define CLEAR                                                                                      \
  if (ME == 0)                                                                                     \
    count = 0;                                                                                     \
  SYNC

// The item numbered `n` is the one whose local linear id is `n`.
#define NUMBER ((uint)get_local_linear_id())
#define BROADCAST(value, n)                                                                        \
  work_group_broadcast(value, (n) % get_local_size(0),                                             \
                       (n) / get_local_size(0) % get_local_size(1),                                \
                       (n) / (get_local_size(0) * get_local_size(1)))
#define LANE get_sub_group_local_id()
#define LANES get_sub_group_size()
#define MOST_LANES get_max_sub_group_size()
// Marks a statement with a sub-group function that only part of a group may reach.
#define DIVERGENT
#define SYNC_LANES sub_group_barrier(CLK_LOCAL_MEM_FENCE);

// Enough arithmetic to be worth vectorising.
#define MIX(word) ((((word) * 0x9e3779b9u ^ (word) >> 15) * 0x85ebca6bu + u0) >> 3)
#define FOLD(number) fold(convert_long_sat(number))
#define ALIGNED __attribute__((aligned(ALIGN)))
#define PAINT(colour)                                                                              \
  {                                                                                                \
    write_imageui(canvas, (int2)(x, y), colour);                                                   \
    atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);     \
  }

// Ends the work-item, and stores a digest of its variables for the comparison.
#define FINISH                                                                                     \
  {                                                                                                \
    uint digest = v0 + 3 * v1 + 5 * v2 + 7 * v3 + 11 * v4 + 13 * v5;                               \
    out[16 * total + id] = digest + q.x + 3 * q.y + 5 * q.z + 7 * q.w + words[digest & 7];         \
    return;                                                                                        \
  }
