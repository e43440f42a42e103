// Pipe reservations that a work-group or sub-group shares. Its first work-item acts for all.
//
// Clang turns built-ins such as `work_group_reserve_read_pipe` into calls of these. An *end* is the
// readers' or the writers' side of the pipe's ring buffer. `reserve` claims packets at an end or
// gives `REFUSED`, and `commit` finishes with them. `RESERVE_ID` and `RESERVATION` convert a
// reservation to and from a `reserve_id_t`.
//
// From the included headers: `COLLECTIVE` marks a function as convergent.

#include "pipe.h"

#define ONE_END(group, end, is_first, ...)                                                         \
  COLLECTIVE reserve_id_t __##group##_reserve_##end##_pipe(Pipe ring, uint count, uint size,       \
                                                           uint align) {                           \
    ulong reservation = is_first ? reserve(ring, END_##end, count, size) : REFUSED;                \
    group##_barrier(CLK_GLOBAL_MEM_FENCE);                                                         \
    return RESERVE_ID(group##_broadcast(reservation, __VA_ARGS__));                                \
  }                                                                                                \
  COLLECTIVE void __##group##_commit_##end##_pipe(Pipe ring, reserve_id_t id, uint size,           \
                                                  uint align) {                                    \
    group##_barrier(CLK_GLOBAL_MEM_FENCE);                                                         \
    if (is_first)                                                                                  \
      commit(ring, END_##end, RESERVATION(id));                                                    \
  }

ONE_END(work_group, read, get_local_linear_id() == 0, 0, 0, 0)
ONE_END(work_group, write, get_local_linear_id() == 0, 0, 0, 0)
ONE_END(sub_group, read, get_sub_group_local_id() == 0, 0)
ONE_END(sub_group, write, get_sub_group_local_id() == 0, 0)
