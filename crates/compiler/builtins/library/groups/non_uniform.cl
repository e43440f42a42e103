// Reductions and scans over the active work-items of a sub-group, or of each cluster in it.
//
// Any *lanes*, or positions in the sub-group, may be inactive. So the scan is by pointer jumping
// over a linked list of the active ones. A set of lanes is a word with a bit for each, and
// `fetch(lanes, x, from)` is a shuffle that gives the `x` of lane `from`.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `COLLECTIVE` marks a function as convergent. `SHARED` marks a private function
// that is inlined only after linking. The `EACH_` macros for types expand `M(T, Wide, lowest,
// highest, ...)` for each scalar type `T` of a set, where `Wide` is the type that it is computed
// in. `BASIC_OPERATIONS` expands a macro for `add`, `min` and `max`, each with its identity.
// `do_NAME` applies the operation `NAME`. `FOR_EACH_STEP` loops over the powers of two below the
// sub-group's width. `lanes_below(n)` is the mask of lanes 0 to n - 1. `last_of` is the highest
// lane in a mask, or -1. The `__sluice_` functions are intrinsics that the compiler's back ends
// replace, such as `__sluice_lane`, a work-item's position in its sub-group.

#include "lanes.h"

// The nearest of `members` below this lane, or -1.
HELPER int previous_in(uint members) { return last_of(members & lanes_below(__sluice_lane())); }

// The lanes of this lane's cluster, an aligned run of `size`.
HELPER uint cluster_of(uint size) { return lanes_below(size) << (__sluice_lane() & -size); }

// An inclusive scan over `members`, which are among the `active`. Each lane points at the last one
// that it has not yet taken in, and each step doubles how far back that is.
#define SCAN(T, Wide, operation, identity)                                                         \
  SHARED T scan_##operation(uint active, uint members, T x) {                                      \
    int from = previous_in(members);                                                               \
    FOR_EACH_STEP(step) {                                                                          \
      T both = do_##operation(fetch(active, x, from), x);                                          \
      int further = fetch(active, from, from);                                                     \
      x = from < 0 ? x : both;                                                                     \
      from = from < 0 ? from : further;                                                            \
    }                                                                                              \
    return x;                                                                                      \
  }

#define NAMED_COLLECTIVES(T, name, operation, identity, value)                                     \
  COLLECTIVE BUILTIN T sub_group_non_uniform_scan_inclusive_##name(T x) {                          \
    uint active = __sluice_active_lanes();                                                         \
    return scan_##operation(active, active, value);                                                \
  }                                                                                                \
  COLLECTIVE BUILTIN T sub_group_non_uniform_scan_exclusive_##name(T x) {                          \
    uint active = __sluice_active_lanes();                                                         \
    T before = fetch(active, scan_##operation(active, active, value), previous_in(active));        \
    return previous_in(active) < 0 ? identity : before;                                            \
  }                                                                                                \
  COLLECTIVE BUILTIN T sub_group_non_uniform_reduce_##name(T x) {                                  \
    uint active = __sluice_active_lanes();                                                         \
    return fetch(active, scan_##operation(active, active, value), last_of(active));                \
  }                                                                                                \
  COLLECTIVE BUILTIN T sub_group_clustered_reduce_##name(T x, uint size) {                         \
    uint active = __sluice_active_lanes(), members = active & cluster_of(size);                    \
    return fetch(active, scan_##operation(active, members, value), last_of(members));              \
  }

#define COLLECTIVES(T, Wide, operation, identity)                                                  \
  NAMED_COLLECTIVES(T, operation, operation, identity, (Wide)x)

#define ARITHMETIC(T, Wide, lowest, highest, M)                                                    \
  BASIC_OPERATIONS(T, Wide, lowest, highest, M) M(T, Wide, mul, 1)
#define BITWISE(T, Wide, lowest, highest, M)                                                       \
  M(T, Wide, and, -1) M(T, Wide, or, 0) M(T, Wide, xor, 0)

EACH_WIDE(ARITHMETIC, SCAN)
EACH_WIDE_INTEGER(BITWISE, SCAN)

EACH_TYPE(ARITHMETIC, COLLECTIVES)
EACH_SHORT_INTEGER(BITWISE, COLLECTIVES)
EACH_WIDE_INTEGER(BITWISE, COLLECTIVES)
NAMED_COLLECTIVES(int, logical_and, and, 1, x != 0)
NAMED_COLLECTIVES(int, logical_or, or, 0, x != 0)
NAMED_COLLECTIVES(int, logical_xor, xor, 0, x != 0)
