// The work-group reductions, scans and broadcasts, in two levels. Each sub-group combines its own
// values by shuffles, and their totals are combined in the group's *slots*, a few words of local
// memory. A barrier separates one function's use of the slots from the next's: each function ends
// with a barrier on a GPU, and begins with one on the CPU.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `COLLECTIVE` marks a function as convergent. `SHARED` marks a private function
// that is inlined only after linking. The `EACH_` macros for types expand `M(T, Wide, lowest,
// highest, ...)` for each scalar type `T` of a set, where `Wide` is the type that it is computed
// in. `BASIC_OPERATIONS` expands a macro for `add`, `min` and `max`, each with its identity.
// `do_NAME` applies the operation `NAME`. `to_bits` and `from_bits` move a value to and from a
// `ulong`. The `__sluice_` functions are intrinsics that the compiler's back ends replace, such as
// `__sluice_lane`, a work-item's position in its sub-group. The build compiles this for each family
// of targets, and a `SLUICE_FAMILY_` macro says which.

#include "lanes.h"

#define SLOTS __sluice_group_slots()

// Given this sub-group's `total`, `before_` combines those of the sub-groups before it, and
// `whole_` those of all.
#ifdef SLUICE_FAMILY_GPU

HELPER COLLECTIVE void acquire_slots(void) {}
HELPER COLLECTIVE void release_slots(void) { __sluice_barrier(); }

#define TOTALS(T, Wide, operation, identity)                                                       \
  SHARED T first_##operation(T total, uint count) {                                                \
    if (__sluice_lane() == 0)                                                                      \
      SLOTS[__sluice_sub_group_id()] = to_bits(total);                                             \
    __sluice_barrier();                                                                            \
    T all = from_bits(SLOTS[0], total);                                                            \
    for (uint slot = 1; slot < count; slot++)                                                      \
      all = do_##operation(all, from_bits(SLOTS[slot], total));                                    \
    release_slots();                                                                               \
    return all;                                                                                    \
  }                                                                                                \
  SHARED T before_##operation(T total) {                                                           \
    return first_##operation(total, __sluice_sub_group_id());                                      \
  }                                                                                                \
  SHARED T whole_##operation(T total) { return first_##operation(total, get_num_sub_groups()); }

#else

HELPER COLLECTIVE void acquire_slots(void) { __sluice_barrier(); }
HELPER COLLECTIVE void release_slots(void) {}

// On the CPU a group's sub-groups run on one thread, and leave a barrier in order, so just after a
// barrier one slot can hold a running total. Further on they may be out of order, since one that
// waits for another yields to it.
#define TOTALS(T, Wide, operation, identity)                                                       \
  SHARED T before_##operation(T total) {                                                           \
    acquire_slots();                                                                               \
    T before = from_bits(*SLOTS, total);                                                           \
    *SLOTS = to_bits(__sluice_sub_group_id() ? do_##operation(before, total) : total);             \
    return before;                                                                                 \
  }                                                                                                \
  SHARED T whole_##operation(T total) {                                                            \
    before_##operation(total);                                                                     \
    __sluice_barrier();                                                                            \
    return from_bits(*SLOTS, total);                                                               \
  }

#endif

EACH_WIDE(BASIC_OPERATIONS, TOTALS)

#define COLLECTIVES(T, Wide, operation, identity)                                                  \
  COLLECTIVE BUILTIN T work_group_reduce_##operation(T x) {                                        \
    return whole_##operation(sub_group_reduce_##operation((Wide)x));                               \
  }                                                                                                \
  COLLECTIVE BUILTIN T work_group_scan_inclusive_##operation(T x) {                                \
    Wide own = sub_group_scan_inclusive_##operation((Wide)x);                                      \
    Wide before = before_##operation(sub_group_broadcast(own, get_sub_group_size() - 1));          \
    return __sluice_sub_group_id() ? do_##operation(before, own) : own;                            \
  }                                                                                                \
  COLLECTIVE BUILTIN T work_group_scan_exclusive_##operation(T x) {                                \
    Wide own = sub_group_scan_exclusive_##operation((Wide)x);                                      \
    Wide total = sub_group_broadcast(do_##operation(own, (Wide)x), get_sub_group_size() - 1);      \
    Wide before = before_##operation(total);                                                       \
    return __sluice_sub_group_id() ? do_##operation(before, own) : own;                            \
  }

EACH_WORK_GROUP_TYPE(BASIC_OPERATIONS, COLLECTIVES)

COLLECTIVE BUILTIN int work_group_any(int holds) { return whole_max(sub_group_any(holds)); }

COLLECTIVE BUILTIN int work_group_all(int holds) { return !work_group_any(!holds); }

SHARED ulong broadcast(ulong bits, size_t x, size_t y, size_t z) {
  acquire_slots();
  if (__sluice_local_id_0() == (uint)x & __sluice_local_id_1() == (uint)y &
      __sluice_local_id_2() == (uint)z)
    *SLOTS = bits;
  __sluice_barrier();
  bits = *SLOTS;
  release_slots();
  return bits;
}

#define BROADCASTS(T, ...)                                                                         \
  COLLECTIVE BUILTIN T work_group_broadcast(T value, size_t x, size_t y, size_t z) {               \
    return from_bits(broadcast(to_bits(value), x, y, z), value);                                   \
  }                                                                                                \
  COLLECTIVE BUILTIN T work_group_broadcast(T value, size_t x, size_t y) {                         \
    return work_group_broadcast(value, x, y, 0);                                                   \
  }                                                                                                \
  COLLECTIVE BUILTIN T work_group_broadcast(T value, size_t x) {                                   \
    return work_group_broadcast(value, x, 0, 0);                                                   \
  }

EACH_WORK_GROUP_TYPE(BROADCASTS, )
