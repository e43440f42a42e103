// Deciding what the dispatcher does next. One thread does this, between phases.
#pragma once

#include "settle.h"

// A multiprocessor issues for four warps at once, so work is spread no thinner than that.
#define WARPS_WORTH_A_BLOCK 4u
// Calling other blocks takes microseconds, which a little work does not repay.
#define MOST_WARPS_ALONE 8u

// Reports to the host, and leaves the store ready for another launch.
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
INLINE void plan_settling(global Store *store, local Plan *plan) {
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
  store->ready[LOOSE] = store->ready[GROUPED] = store->dropped = 0;
  store->group_items = store->group_bytes = 0;

  plan->phase = SETTLE;
  plan->new_cells = tickets;
  plan->touched_events = touched;
  // However many children become ready, their units will fit in `UNIT_BITS`.
  plan->most_units = 1u << MIN(UNIT_BITS - 32 + __builtin_clz(used_cells | 1), 31);
  uint ran = MAX(plan->batches[LOOSE].children, plan->batches[GROUPED].children);
  uint longest = MAX(MAX(tickets, touched), MAX(ran, 1));
  plan->blocks = MIN(DIVIDE_UP(longest, TEAM_THREADS), block_count());
  if (store->setup.is_profiled)
    plan->ended = nanoseconds();
}

// Returns how many blocks the batch can use. Children in one warp hold each other up, so they are
// packed only as tightly as it takes to fit them on the GPU.
INLINE uint deal_loose(local Batch *batch) {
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

// The same for groups. Every slot has room for the batch's largest.
INLINE uint deal_grouped(local Plan *plan, uint items, uint bytes, uint local_bytes) {
  local Batch *batch = &plan->batches[GROUPED];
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

// Follows settling. `local_bytes` is what a block has for its groups.
INLINE void plan_running(global Store *store, local Plan *plan, uint local_bytes) {
  ulong ended = store->ended + plan->batches[LOOSE].children + plan->batches[GROUPED].children;
  ulong loose = load64(&store->ready[LOOSE]), grouped = 0;
  uint items = 0, bytes = 0;
  if (__sluice_has_groups()) {
    grouped = load64(&store->ready[GROUPED]);
    items = load32(&store->group_items);
    bytes = load32(&store->group_bytes);
  }
  uint free_cells = load64(&store->free_top), outcome = load32(&store->outcome);
  ended += load64(&store->dropped);
  if (outcome || (!loose && !grouped)) {
    bool is_stuck = load64(&store->accepted) > ended;
    uint last = load32(&store->has_cancelled) ? SLUICE_GPU_CANCELLED : SLUICE_GPU_COMPLETE;
    finish(store, plan, outcome ? outcome : is_stuck ? SLUICE_GPU_STUCK : last);
    return;
  }

  store->ended = ended;
  store->free_cells = free_cells;
  store->generation = ++plan->generation;
  plan->phase = RUN;
  plan->batches[LOOSE] = unpack(loose);
  plan->batches[GROUPED] = unpack(grouped);
  uint loose_blocks = loose ? deal_loose(&plan->batches[LOOSE]) : 0;
  uint grouped_blocks = grouped ? deal_grouped(plan, items, bytes, local_bytes) : 0;
  plan->blocks = MIN(MAX(loose_blocks, grouped_blocks), block_count());
  if (store->setup.is_profiled)
    plan->started = nanoseconds();
}
