// Updates the `Counts` of the present phase of the *dispatcher*, the persistent kernel that runs a
// launch's child kernels (those that kernels enqueue).
//
// If one CUDA block does the phase alone, the counts are in its shared memory, where an atomic
// takes tens of cycles and not hundreds. Otherwise they are in the *store*, the launch's device
// memory. The memory system serves one atomic at a time for each address, so the lanes of a warp
// add up their amounts first, and one lane adds the sum: warp aggregation.
#pragma once

#include "store.h"

INLINE global Counts *counts_in_store(Runtime runtime) {
  return &runtime.store->count_sets[runtime.is_dispatcher ? runtime.block->counts_index : 0].counts;
}

// Applies the atomic `operation` of `hardware.h`, or its form for shared memory, to a count.
#define UPDATE_COUNT(runtime, operation, field, value)                                             \
  ((runtime).is_alone ? operation##_shared(&(runtime).block->counts.field, value)                  \
                      : operation(&counts_in_store(runtime)->field, value))

#define READ_COUNT(runtime, load, field)                                                           \
  ((runtime).is_alone ? load##_shared(&(runtime).block->counts.field)                              \
                      : load(&counts_in_store(runtime)->field))

#define SET_FLAG(runtime, field) UPDATE_COUNT(runtime, store32, field, true)

// Adds to a 32-bit count, and gives its value before.
#define FETCH_COUNT(runtime, field, amount)                                                        \
  fetch_count(runtime, __builtin_offsetof(Counts, field), amount)

INLINE uint fetch_count(Runtime runtime, uint offset, uint amount) {
  WarpSum sum = sum_over_warp(offset, amount);
  uint before = 0;
  if (sum.rank == 0 && runtime.is_alone)
    before = fetch_add32_shared((local uint *)&runtime.block->counts + offset / 4, sum.total);
  else if (sum.rank == 0)
    before = fetch_add32((global uint *)counts_in_store(runtime) + offset / 4, sum.total);
  return (sum.has_others ? from_first_lane(sum, before) : before) + sum.before;
}

// Orders this thread's accesses as all the threads of the phase see them.
INLINE void phase_fence(Runtime runtime) {
  if (runtime.is_alone)
    block_fence();
  else
    fence();
}
