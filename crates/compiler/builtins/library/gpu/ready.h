// Appends to the lists of the child kernels (those that kernels enqueue) that are ready to run.
//
// A child's *unit* of work is a work-item or a work-group, and each of those granularities has a
// list. The units of a list are numbered straight through. One atomic gives a child both its index
// in the list and the prefix sum of the units before it, from a word that holds the two counts.
//
// Invariant: a list's units fit in the low `UNIT_BITS` of that word. Half of their range is for
// narrow children that `enqueue_kernel` lists itself, a quarter for wide ones, and a quarter for
// the children that are listed when the dispatcher, the kernel that runs them, resolves
// dependencies. The launch fails if `enqueue_kernel` lists more than `most_listed` children.
#pragma once

#include "counts.h"

#define MOST_UNIT_BITS 30

// The most units that each of `cells` children can have, if all must fit in this many bits.
INLINE uint share_of_units(uint bits, uint cells) {
  return 1u << MIN(bits - 32 + __builtin_clz(cells | 1), MOST_UNIT_BITS);
}

// Whether `enqueue_kernel` can list a child with `work` work-items or groups.
INLINE bool reserve_units(Runtime runtime, ulong work) {
  if (work - 1 >= 1u << MOST_UNIT_BITS)
    return false;
  // The first test needs no load, and usually folds away.
  if (work <= 1ul << (UNIT_BITS - 1) >> (32 - __builtin_clz(SLUICE_GPU_MAX_CELLS)) ||
      work <= (1ul << (UNIT_BITS - 1)) >> (32 - __builtin_clz(SETUP(runtime, most_listed))))
    return true;
  return UPDATE_COUNT(runtime, fetch_add64, wide_units, work) + work <= 1ul << (UNIT_BITS - 2);
}

// A child's place in a ready list, and the ticket that reserves its cell.
typedef struct {
  ulong totals_before;
  uint ticket;
} Place;

// Counts a child as ready. If it `needs_ticket`, both atomics are in flight together.
INLINE Place count_ready(Runtime runtime, const Command *child, uint units, bool needs_ticket) {
  Granularity granularity = is_by_group(child);
  WarpSum sum = sum_over_warp(granularity, units);
  ulong totals = 0, amount = (ulong)sum.count << UNIT_BITS | sum.total;
  uint ticket = 0;
  if (sum.rank == 0 && runtime.is_alone) {
    if (needs_ticket)
      ticket = fetch_add32_shared(&runtime.block->counts.tickets, sum.count);
    totals = fetch_add64_shared(&runtime.block->counts.ready.totals[granularity], amount);
  } else if (sum.rank == 0) {
    if (needs_ticket)
      ticket = fetch_add32(&counts_in_store(runtime)->tickets, sum.count);
    totals = fetch_add64(&counts_in_store(runtime)->ready.totals[granularity], amount);
  }
  if (child->flags & TAKES_CELLS)
    SET_FLAG(runtime, takes_cells);
  if (granularity == BY_GROUP) {
    UPDATE_COUNT(runtime, max32, ready.group_items, group_items_of(child));
    UPDATE_COUNT(runtime, max32, ready.group_bytes, child->local_bytes);
  }
  if (!sum.has_others)
    return (Place){totals, ticket};
  totals = (ulong)from_first_lane(sum, totals >> 32) << 32 | from_first_lane(sum, totals);
  if (needs_ticket)
    ticket = from_first_lane(sum, ticket) + sum.rank;
  return (Place){totals + ((ulong)sum.rank << UNIT_BITS) + sum.before, ticket};
}

// Puts the child in cell `id` at the place that it was given.
INLINE void list_ready(Runtime runtime, Command *child, Id id, uint units, ulong totals_before) {
  List list = ready_list(PLANNED(runtime, ready_pair), is_by_group(child));
  *entry(runtime, list, children_in(totals_before)) = id;
  if (children_in(totals_before) == 0)
    UPDATE_COUNT(runtime, store32, ready.first_child[is_by_group(child)], id);
  child->first_unit = units_in(totals_before);
  child->units = units;
}
