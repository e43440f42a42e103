// Moving values between the work-items of a sub-group, and combining them.
//
// A sub-group is a run of work-items by local linear id, each in one *lane*. A set of lanes is a
// word with a bit for each.
//
// From the included headers: `HELPER` marks an inlined private function. `COLLECTIVE` marks a
// function as convergent. The `__sluice_` functions are intrinsics that the compiler's back ends
// replace, such as `__sluice_lane`, a work-item's position in its sub-group.
#pragma once

#include "overloads.h"
#include "primitives.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define MOST_LANES 32u
// `SHARED` marks a helper that is inlined only once it is linked into a program, which keeps the
// library small.
#define SHARED static COLLECTIVE __attribute__((overloadable, unused))

// Calls `M(T, Wide, lowest, highest, ...)` for each type. `Wide` is what it is computed in.
#define EACH_SHORT_INTEGER(M, ...)                                                                 \
  M(char, int, CHAR_MIN, CHAR_MAX, __VA_ARGS__)                                                    \
  M(uchar, uint, 0, UCHAR_MAX, __VA_ARGS__)                                                        \
  M(short, int, SHRT_MIN, SHRT_MAX, __VA_ARGS__)                                                   \
  M(ushort, uint, 0, USHRT_MAX, __VA_ARGS__)
#define EACH_WIDE_INTEGER(M, ...)                                                                  \
  M(int, int, INT_MIN, INT_MAX, __VA_ARGS__)                                                       \
  M(uint, uint, 0, UINT_MAX, __VA_ARGS__)                                                          \
  M(long, long, LONG_MIN, LONG_MAX, __VA_ARGS__)                                                   \
  M(ulong, ulong, 0, ULONG_MAX, __VA_ARGS__)
#define EACH_WIDE(M, ...)                                                                          \
  EACH_WIDE_INTEGER(M, __VA_ARGS__)                                                                \
  M(float, float, -INFINITY, INFINITY, __VA_ARGS__)                                                \
  M(double, double, -INFINITY, INFINITY, __VA_ARGS__)
#define EACH_WORK_GROUP_TYPE(M, ...)                                                               \
  EACH_WIDE(M, __VA_ARGS__) M(half, float, -INFINITY, INFINITY, __VA_ARGS__)
#define EACH_TYPE(M, ...) EACH_SHORT_INTEGER(M, __VA_ARGS__) EACH_WORK_GROUP_TYPE(M, __VA_ARGS__)

// Calls `M(T, Wide, operation, identity)` for the operations that every collective has.
#define BASIC_OPERATIONS(T, Wide, lowest, highest, M)                                              \
  M(T, Wide, add, 0) M(T, Wide, min, highest) M(T, Wide, max, lowest)

// The lanes below lane `count`, which may be `MOST_LANES`.
HELPER uint lanes_below(uint count) { return count < MOST_LANES ? (1u << count) - 1 : ~0u; }

// The highest of some lanes, or -1 if there is none.
HELPER int last_of(uint lanes) { return 31 - __builtin_clzg(lanes, 32); }

HELPER uint all_lanes(void) { return lanes_below(get_sub_group_size()); }

#define BITS_OF(T, Bits)                                                                           \
  HELPER ulong to_bits(T x) { return as_##Bits(x); }                                               \
  HELPER T from_bits(ulong bits, T like) { return as_##T((Bits)bits); }

BITS_OF(char, uchar)
BITS_OF(uchar, uchar)
BITS_OF(short, ushort)
BITS_OF(ushort, ushort)
BITS_OF(half, ushort)
BITS_OF(int, uint)
BITS_OF(uint, uint)
BITS_OF(float, uint)
BITS_OF(long, ulong)
BITS_OF(ulong, ulong)
BITS_OF(double, ulong)

// The `x` of lane `from`. All of `lanes` call this together.
#define FETCH(T, ...)                                                                              \
  HELPER COLLECTIVE T fetch(uint lanes, T x, uint from) {                                          \
    ulong bits = __sluice_shuffle(lanes, to_bits(x), from);                                        \
    if (sizeof x > sizeof(uint))                                                                   \
      bits |= (ulong)__sluice_shuffle(lanes, to_bits(x) >> 32, from) << 32;                        \
    return from_bits(bits, x);                                                                     \
  }

EACH_TYPE(FETCH, )

// Integers wrap, since partial results may overflow where the whole does not.
#define INTEGER_OPERATIONS(T, ...)                                                                 \
  HELPER T do_add(T a, T b) { return to_bits(a) + to_bits(b); }                                    \
  HELPER T do_mul(T a, T b) { return to_bits(a) * to_bits(b); }                                    \
  HELPER T do_min(T a, T b) { return __builtin_elementwise_min(a, b); }                            \
  HELPER T do_max(T a, T b) { return __builtin_elementwise_max(a, b); }                            \
  HELPER T do_and(T a, T b) { return a & b; }                                                      \
  HELPER T do_or(T a, T b) { return a | b; }                                                       \
  HELPER T do_xor(T a, T b) { return a ^ b; }
#define REAL_OPERATIONS(T)                                                                         \
  HELPER T do_add(T a, T b) { return a + b; }                                                      \
  HELPER T do_mul(T a, T b) { return a * b; }                                                      \
  HELPER T do_min(T a, T b) { return fmin(a, b); }                                                 \
  HELPER T do_max(T a, T b) { return fmax(a, b); }

EACH_WIDE_INTEGER(INTEGER_OPERATIONS, )
REAL_OPERATIONS(float)
REAL_OPERATIONS(double)

// Doubles `step` up to the sub-group's width, as a Hillis-Steele scan does. The bound is a constant
// so that the loop is unrolled here.
#define FOR_EACH_STEP(step)                                                                        \
  _Pragma("unroll") for (uint step = 1; step < MOST_LANES;                                         \
                         step *= 2) if (step < __sluice_sub_group_width())
