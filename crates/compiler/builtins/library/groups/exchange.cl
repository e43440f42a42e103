// Votes, ballots, broadcasts and shuffles in a sub-group.
//
// A *lane* is a work-item's position in its sub-group, and a set of lanes is a word with a bit for
// each. `fetch(lanes, x, from)` is a shuffle: it gives the `x` of lane `from`.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `COLLECTIVE` marks a function as convergent. `EACH_SPLIT` expands a macro for
// each vector width, with the swizzles and widths of the vector's two halves. The `EACH_` macros
// for types expand `M(T, Wide, lowest, highest, ...)` for each scalar type `T` of a set, where
// `Wide` is the type that it is computed in. `all_lanes` is the mask of the sub-group's work-items.
// `lanes_below(n)` is the mask of lanes 0 to n - 1. `last_of` is the highest lane in a mask, or -1.
// The `__sluice_` functions are intrinsics that the compiler's back ends replace, such as
// `__sluice_lane`, a work-item's position in its sub-group.

#include "lanes.h"

#define ACTIVE __sluice_active_lanes()
// The bits of a ballot that count, even in a partial sub-group.
#define FULL lanes_below(__sluice_sub_group_width())

COLLECTIVE BUILTIN int sub_group_any(int holds) { return __sluice_ballot(all_lanes(), holds) != 0; }

COLLECTIVE BUILTIN int sub_group_all(int holds) { return !sub_group_any(!holds); }

COLLECTIVE BUILTIN int sub_group_non_uniform_any(int holds) {
  return __sluice_ballot(ACTIVE, holds) != 0;
}

COLLECTIVE BUILTIN int sub_group_non_uniform_all(int holds) {
  return !sub_group_non_uniform_any(!holds);
}

COLLECTIVE BUILTIN int sub_group_elect(void) { return __sluice_lane() == __builtin_ctz(ACTIVE); }

COLLECTIVE BUILTIN uint4 sub_group_ballot(int holds) {
  return (uint4)(__sluice_ballot(ACTIVE, holds), 0, 0, 0);
}

BUILTIN int sub_group_ballot_bit_extract(uint4 ballot, uint index) {
  return ballot[index / 32 % 4] >> index & 1;
}

BUILTIN int sub_group_inverse_ballot(uint4 ballot) { return ballot.x >> __sluice_lane() & 1; }

#define BALLOT_COUNT(name, lanes)                                                                  \
  BUILTIN uint sub_group_ballot_##name(uint4 ballot) {                                             \
    return __builtin_popcount(ballot.x & (lanes));                                                 \
  }

BALLOT_COUNT(bit_count, FULL)
BALLOT_COUNT(inclusive_scan, lanes_below(__sluice_lane() + 1))
BALLOT_COUNT(exclusive_scan, lanes_below(__sluice_lane()))

BUILTIN uint sub_group_ballot_find_lsb(uint4 ballot) { return __builtin_ctzg(ballot.x, -1); }

BUILTIN uint sub_group_ballot_find_msb(uint4 ballot) { return last_of(ballot.x & FULL); }

#define MASK(name, lanes)                                                                          \
  BUILTIN uint4 get_sub_group_##name##_mask(void) {                                                \
    uint own = 1u << __sluice_lane(), lower = own - 1;                                             \
    return (uint4)(lanes, 0, 0, 0);                                                                \
  }

MASK(eq, own & ~lower)
MASK(lt, lower)
MASK(le, lower | own)
MASK(ge, all_lanes() & ~lower)
MASK(gt, all_lanes() & ~(lower | own))

#define SPLIT_BROADCAST(n, low, high, low_n, high_n, T, name)                                      \
  COLLECTIVE BUILTIN T##n name(T##n x, uint from) {                                                \
    return (T##n)(name(x.low, from), name(x.high, from));                                          \
  }

#define SHUFFLE(T, name, from, ...)                                                                \
  COLLECTIVE BUILTIN T sub_group_##name(T x, __VA_ARGS__) { return fetch(ACTIVE, x, from); }

// The lane `delta` places on from this one, round its cluster of `size` lanes.
HELPER uint rotated(uint delta, uint size) {
  return __sluice_lane() & -size | __sluice_lane() + delta & size - 1;
}

#define EXCHANGES(T, ...)                                                                          \
  COLLECTIVE BUILTIN T sub_group_broadcast(T x, uint from) { return fetch(all_lanes(), x, from); } \
  SHUFFLE(T, non_uniform_broadcast, from, uint from)                                               \
  EACH_SPLIT(SPLIT_BROADCAST, T, sub_group_broadcast)                                              \
  EACH_SPLIT(SPLIT_BROADCAST, T, sub_group_non_uniform_broadcast)                                  \
  SHUFFLE(T, shuffle, from, uint from)                                                             \
  SHUFFLE(T, shuffle_xor, __sluice_lane() ^ mask, uint mask)                                       \
  SHUFFLE(T, shuffle_up, __sluice_lane() - delta, uint delta)                                      \
  SHUFFLE(T, shuffle_down, __sluice_lane() + delta, uint delta)                                    \
  SHUFFLE(T, rotate, rotated(delta, __sluice_sub_group_width()), int delta)                        \
  SHUFFLE(T, clustered_rotate, rotated(delta, size), int delta, uint size)                         \
  COLLECTIVE BUILTIN T sub_group_broadcast_first(T x) {                                            \
    uint active = ACTIVE;                                                                          \
    return fetch(active, x, __builtin_ctz(active));                                                \
  }                                                                                                \
  COLLECTIVE BUILTIN int sub_group_non_uniform_all_equal(T x) {                                    \
    uint active = ACTIVE;                                                                          \
    return !__sluice_ballot(active, x != fetch(active, x, __builtin_ctz(active)));                 \
  }

EACH_TYPE(EXCHANGES, )
