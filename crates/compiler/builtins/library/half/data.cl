// The relational, select, shuffle, copy, load and store functions for `half`. Those that only move
// values reuse the overloads for `ushort`.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `COLLECTIVE` marks a
// function as convergent. `EACH_WIDTH(M, ...)` expands `M(n, ...)` for each vector width `n`, and
// with no `n` for the scalar. `EACH_VECTOR` expands a macro for each vector width.

#include "overloads.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// `R` is the type of a comparison's result.
#define RELATIONS(n, R)                                                                            \
  BUILTIN R##n isequal(half##n x, half##n y) { return x == y; }                                    \
  BUILTIN R##n isnotequal(half##n x, half##n y) { return x != y; }                                 \
  BUILTIN R##n isgreater(half##n x, half##n y) { return x > y; }                                   \
  BUILTIN R##n isgreaterequal(half##n x, half##n y) { return x >= y; }                             \
  BUILTIN R##n isless(half##n x, half##n y) { return x < y; }                                      \
  BUILTIN R##n islessequal(half##n x, half##n y) { return x <= y; }                                \
  BUILTIN R##n islessgreater(half##n x, half##n y) { return (x < y) | (x > y); }                   \
  BUILTIN R##n isordered(half##n x, half##n y) { return x == x & y == y; }                         \
  BUILTIN R##n isunordered(half##n x, half##n y) { return x != x | y != y; }                       \
  BUILTIN R##n isnan(half##n x) { return x != x; }                                                 \
  BUILTIN R##n isinf(half##n x) { return fabs(x) == (half)INFINITY; }                              \
  BUILTIN R##n isfinite(half##n x) { return fabs(x) < (half)INFINITY; }                            \
  BUILTIN R##n isnormal(half##n x) { return isfinite(x) & fabs(x) >= HALF_MIN; }                   \
  BUILTIN R##n signbit(half##n x) { return as_short##n(x) < (short)0; }

RELATIONS(, int)
EACH_VECTOR(RELATIONS, short)

#define SELECT(n, Mask)                                                                            \
  BUILTIN half##n select(half##n a, half##n b, Mask##n mask) {                                     \
    return as_half##n(select(as_ushort##n(a), as_ushort##n(b), mask));                             \
  }

#define ANY_WIDTH(n, ...)                                                                          \
  SELECT(n, short)                                                                                 \
  SELECT(n, ushort)                                                                                \
  BUILTIN half##n bitselect(half##n a, half##n b, half##n mask) {                                  \
    return as_half##n(bitselect(as_ushort##n(a), as_ushort##n(b), as_ushort##n(mask)));            \
  }                                                                                                \
  COPIES(n, local, global)                                                                         \
  COPIES(n, global, local)                                                                         \
  BUILTIN void prefetch(const global half##n *p, size_t count) {}

#define COPIES(n, to_space, from_space)                                                            \
  COLLECTIVE BUILTIN event_t async_work_group_strided_copy(                                        \
      to_space half##n *to, const from_space half##n *from, size_t count, size_t stride,           \
      event_t event) {                                                                             \
    return async_work_group_strided_copy(                                                          \
        (to_space ushort##n *)to, (const from_space ushort##n *)from, count, stride, event);       \
  }                                                                                                \
  COLLECTIVE BUILTIN event_t async_work_group_copy(                                                \
      to_space half##n *to, const from_space half##n *from, size_t count, event_t event) {         \
    return async_work_group_strided_copy(to, from, count, 1, event);                               \
  }

EACH_WIDTH(ANY_WIDTH)

#define SHUFFLES(from, to)                                                                         \
  BUILTIN half##to shuffle(half##from x, ushort##to mask) {                                        \
    return as_half##to(shuffle(as_ushort##from(x), mask));                                         \
  }                                                                                                \
  BUILTIN half##to shuffle2(half##from x, half##from y, ushort##to mask) {                         \
    return as_half##to(shuffle2(as_ushort##from(x), as_ushort##from(y), mask));                    \
  }

#define SHUFFLES_TO(to) SHUFFLES(2, to) SHUFFLES(4, to) SHUFFLES(8, to) SHUFFLES(16, to)

SHUFFLES_TO(2)
SHUFFLES_TO(4)
SHUFFLES_TO(8)
SHUFFLES_TO(16)

// Element by element, so that LLVM sees accesses of `half`.
#define LOAD(n, space)                                                                             \
  BUILTIN half##n vload##n(size_t offset, const space half *p) {                                   \
    half##n values = 0;                                                                            \
    _Pragma("unroll") for (int i = 0; i < n; i++) values[i] = p[offset * n + i];                   \
    return values;                                                                                 \
  }

#define LOAD_AND_STORE(n, space)                                                                   \
  LOAD(n, space)                                                                                   \
  BUILTIN void vstore##n(half##n values, size_t offset, space half *p) {                           \
    _Pragma("unroll") for (int i = 0; i < n; i++) p[offset * n + i] = values[i];                   \
  }

EACH_VECTOR(LOAD, constant)
EACH_VECTOR(LOAD_AND_STORE, generic)
EACH_VECTOR(LOAD_AND_STORE, global)
EACH_VECTOR(LOAD_AND_STORE, local)
