// The scheduler of the dispatcher, the persistent kernel that runs a launch's child kernels. One
// thread calls it between phases, to choose the next phase and how many CUDA blocks take part.
//
// The phases alternate: *running* a *generation* of ready children, and *resolving* what those did
// to find the next. The ready children form two *batches*. In one the *unit* of work is a
// work-item. In the other it is a work-group, which runs in a *slot*: some warps, a named barrier
// and a piece of shared memory. Work is partitioned statically, over as few blocks as it can keep
// busy.
//
// Children and events are kept in *cells*, the fixed-size records of the launch's *store* of device
// memory. `tickets` counts the cells that a generation took.
//
// A *child* is a kernel that another enqueues, and the *parent* is the one that the host launched.
// The store counts the children that were `accepted`, that have `ended`, and that were `dropped`
// without running, and the older events that kernels have `touched` (set or released). `outcome` is
// 0 until the launch fails. The *mailbox* is host memory for the results. `load32` and `load64` are
// relaxed atomics.
#pragma once

#include "resolve.h"

// A multiprocessor issues for four warps at once, so work is spread no thinner than that.
#define WARPS_WORTH_A_BLOCK 4u
// Calling other blocks takes microseconds, which a little work does not repay.
#define MOST_WARPS_ALONE 8u

// Reports to the host, and leaves the store ready for another launch. That cannot be done for a
// launch that has `STALLED`, which is one in which the dispatcher timed out.
INLINE void finish(global Store *store, local Plan *plan, uint outcome) {
  global SluiceGpuMailbox *mailbox = (global SluiceGpuMailbox *)store->setup.mailbox;
  mailbox->outcome = outcome;
  mailbox->total = load64(&store->accepted);
  mailbox->peak = store->peak;
  mailbox->refused = load64(&store->refused);

  store->first_generation = ++store->generation;
  store->free_cells = store->used_cells = store->has_cancelled = 0;
  store->ended = store->peak = store->accepted = store->refused = 0;
  if (outcome != SLUICE_GPU_STALLED)
    store->outcome = SLUICE_GPU_COMPLETE;
  plan->phase = DONE;
}

// Follows a run of the parent or of a generation.
INLINE void plan_resolving(global Store *store, local Plan *plan) {
  uint free_cells = store->free_cells, used_cells = store->used_cells;
  ulong ended = store->ended, peak = store->peak;
  uint tickets = load64(&store->tickets), touched = load64(&store->touched_events);
  ulong pending = load64(&store->accepted) - ended;
  uint outcome = load32(&store->outcome);
  store->tickets = store->touched_events = 0;
  store->peak = MAX(peak, pending);
  if (outcome) {
    finish(store, plan, outcome);
    return;
  }

  uint reused = MIN(tickets, free_cells);
  store->used_cells = used_cells += tickets - reused;
  store->free_top = free_cells - reused;
  store->ready[BY_ITEM] = store->ready[BY_GROUP] = store->dropped = 0;
  store->group_items = store->group_bytes = 0;

  plan->phase = RESOLVE;
  plan->new_cells = tickets;
  plan->touched_events = touched;
  // However many children become ready, their units will fit in `UNIT_BITS`, the low bits of a word
  // whose other bits count the batch's children.
  plan->most_units = 1u << MIN(UNIT_BITS - 32 + __builtin_clz(used_cells | 1), 31);
  // Resolving goes through four lists at once, each with `TEAM_THREADS` threads of every block.
  uint ran = MAX(plan->batches[BY_ITEM].children, plan->batches[BY_GROUP].children);
  uint longest = MAX(MAX(tickets, touched), MAX(ran, 1));
  plan->blocks = MIN(DIVIDE_UP(longest, TEAM_THREADS), block_count());
  if (store->setup.is_profiled)
    plan->ended = nanoseconds();
}

// Sets the batch's `width`, the lanes that it uses of each warp, and returns how many blocks it can
// use. Children in one warp hold each other up, so they are packed only as tightly as it takes to
// fit them on the GPU.
INLINE uint distribute_items(local Batch *batch) {
  batch->width = WARP;
  if (batch->children == 1 && batch->units <= WARP * MOST_WARPS_ALONE)
    return 1;
  uint warps = block_count() * MOST_WARPS_ALONE;
  uint units = MIN(batch->units, warps * WARP);
  uint width = MAX(DIVIDE_UP(units, batch->children), DIVIDE_UP(units, warps));
  batch->width = width = MIN(width, WARP);
  if (units <= width * MOST_WARPS_ALONE)
    return 1;
  return DIVIDE_UP(units, width * WARPS_WORTH_A_BLOCK);
}

// The same for groups. Every slot has room for the batch's largest, which has `items` work-items
// and `bytes` of local memory.
INLINE uint distribute_groups(local Plan *plan, uint items, uint bytes, uint local_bytes) {
  local Batch *batch = &plan->batches[BY_GROUP];
  uint warps = DIVIDE_UP(items, WARP);
  batch->width = warps * WARP;
  plan->slot_bytes = ROUND_UP(MAX(bytes, 1), SLUICE_MEMORY_ALIGN);
  uint slots = MIN(BLOCK_THREADS / batch->width, local_bytes / plan->slot_bytes);
  plan->slots = slots = MIN(slots, MOST_SLOTS);
  uint groups = MIN(batch->units, block_count() * MOST_SLOTS);
  if (groups <= slots && groups * warps <= MOST_WARPS_ALONE)
    return 1;
  return DIVIDE_UP(groups, MIN(slots, DIVIDE_UP(WARPS_WORTH_A_BLOCK, warps)));
}

INLINE Batch unpack(ulong totals) {
  return (Batch){.units = totals % (1ul << UNIT_BITS), .children = totals >> UNIT_BITS};
}

// Follows resolving. `local_bytes` is what a block has for its groups.
INLINE void plan_running(global Store *store, local Plan *plan, uint local_bytes) {
  ulong ended = store->ended + plan->batches[BY_ITEM].children + plan->batches[BY_GROUP].children;
  ulong by_item = load64(&store->ready[BY_ITEM]), by_group = 0;
  uint items = 0, bytes = 0;
  if (__sluice_has_groups()) {
    by_group = load64(&store->ready[BY_GROUP]);
    items = load32(&store->group_items);
    bytes = load32(&store->group_bytes);
  }
  uint free_cells = load64(&store->free_top), outcome = load32(&store->outcome);
  ended += load64(&store->dropped);
  if (outcome || (!by_item && !by_group)) {
    // Children that are left when none is ready wait for an event that can never complete.
    bool is_stuck = load64(&store->accepted) > ended;
    uint last = load32(&store->has_cancelled) ? SLUICE_GPU_CANCELLED : SLUICE_GPU_COMPLETE;
    finish(store, plan, outcome ? outcome : is_stuck ? SLUICE_GPU_STUCK : last);
    return;
  }

  store->ended = ended;
  store->free_cells = free_cells;
  store->generation = ++plan->generation;
  plan->phase = RUN;
  plan->batches[BY_ITEM] = unpack(by_item);
  plan->batches[BY_GROUP] = unpack(by_group);
  uint item_blocks = by_item ? distribute_items(&plan->batches[BY_ITEM]) : 0;
  uint group_blocks = by_group ? distribute_groups(plan, items, bytes, local_bytes) : 0;
  plan->blocks = MIN(MAX(item_blocks, group_blocks), block_count());
  if (store->setup.is_profiled)
    plan->started = nanoseconds();
}
