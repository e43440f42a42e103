// The scheduler of the dispatcher, the persistent kernel that runs a launch's child kernels. One
// thread calls it between phases, to choose the next phase and how many CUDA blocks take part.
//
// It *runs* one *generation* of ready children after another. Between two it *resolves*
// dependencies, but only if the first left anything to resolve. If the ready children might make
// more than will fit in memory, it *defers* them to the *backlog*, and runs a few at a time.
//
// The ready children form two *batches*. In one the *unit* of work is a work-item. In the other it
// is a work-group, which runs in a *slot*: some warps, a named barrier and a piece of shared
// memory. Work is partitioned statically, over as few blocks as it can keep busy.
//
// Invariant: `plan_next` depends only on the plan and the counts. So blocks that call it side by
// side come to the same plan, but for the times, without telling each other.
//
// A *child* is a kernel that another enqueues. Children and events are kept in *cells*, which are
// fixed-size records, and a *ticket* reserves one.
#pragma once

#include "backlog.h"
#include "repeat.h"
#include "resolve.h"
#include "runaway.h"

// A multiprocessor issues for four warps at once, so work is spread no thinner than that.
#define WARPS_WORTH_A_BLOCK 4u
// Calling other blocks takes microseconds, which a little work does not repay.
#define MOST_WARPS_ALONE 8u
// Continuations that have yielded go on when nothing else can run, or else after this many
// generations, since a chain of children may be waiting for them.
#define LONGEST_YIELD 64u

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
  if (batch->units == 1)
    return plan->slots = 1;
  uint slots = MIN(BLOCK_THREADS / batch->width, local_bytes / plan->slot_bytes);
  plan->slots = slots = MIN(slots, MOST_SLOTS);
  uint groups = MIN(batch->units, block_count() * MOST_SLOTS);
  if (groups <= slots && groups * warps <= MOST_WARPS_ALONE)
    return 1;
  return DIVIDE_UP(groups, MIN(slots, DIVIDE_UP(WARPS_WORTH_A_BLOCK, warps)));
}

INLINE float items_in(ulong by_item, ulong by_group, uint group_items) {
  return __sluice_has_groups() ? (float)by_item + (float)by_group * (float)group_items : by_item;
}

// Plans to run the plan's batches. No group has more than `group_items` work-items and
// `group_bytes` of local memory, and `local_bytes` is what a block has for its groups.
INLINE void plan_running(Runtime runtime, uint group_items, uint group_bytes, uint local_bytes) {
  local Plan *plan = &runtime.block->plan;
  local Batch *items = &plan->batches[BY_ITEM], *groups = &plan->batches[BY_GROUP];
  bool has_groups = __sluice_has_groups() && groups->children;
  uint item_blocks = items->children ? distribute_items(items) : 0;
  uint group_blocks =
      has_groups ? distribute_groups(plan, group_items, group_bytes, local_bytes) : 0;
  plan->phase = RUN;
  plan->blocks = MIN(MAX(item_blocks, group_blocks), block_count());
  plan->is_one_warp = !has_groups && items->units <= items->width;
  plan->generation++;
  plan->items = items_in(items->units, groups->units, group_items);
  if (runtime.block->is_profiled)
    plan->started = nanoseconds();
}

// Plans a phase in which each of a block's `threads` takes one entry of a list at a time.
INLINE void plan_for_entries(local Plan *plan, Phase phase, uint entries, uint threads) {
  plan->phase = phase;
  plan->blocks = MIN(DIVIDE_UP(MAX(entries, 1), threads), block_count());
  plan->is_one_warp = false;
  forbid_repeats(plan);
}

INLINE void plan_alone(local Plan *plan, Phase phase) { plan_for_entries(plan, phase, 1, 1); }

INLINE Batch whole_list(const local Plan *plan, const Ready *ready, Granularity granularity) {
  return (Batch){.units = units_in(ready->totals[granularity]),
                 .children = children_in(ready->totals[granularity]),
                 .first_child = ready->first_child[granularity],
                 .list = ready_list(plan->ready_pair, granularity)};
}

// Plans the turn of the continuations that have yielded, if it has come, and says whether it has.
INLINE bool plan_turn(local Plan *plan, bool has_ready) {
  plan->yield_age += has_ready;
  if (has_ready ? plan->yield_age <= LONGEST_YIELD : plan->backlog.length != 0)
    return false;
  plan->yield_age = 0;
  plan->is_turn = true;
  plan_for_entries(plan, RESOLVE, YIELDED_STACKS, TEAM_THREADS);
  return true;
}

// Chooses what to run, once nothing is left to resolve.
INLINE void plan_generation(Runtime runtime, uint local_bytes) {
  local Plan *plan = &runtime.block->plan;
  Ready ready = plan->ready;
  ulong by_item = ready.totals[BY_ITEM];
  ulong by_group = __sluice_has_groups() ? ready.totals[BY_GROUP] : 0;
  if (__sluice_has_waits() && plan->yield_age && plan_turn(plan, by_item || by_group))
    return;
  if (!by_item && !by_group) {
    plan_alone(plan, plan->backlog.length ? RESUME : DONE);
    return;
  }
  bool is_divisible = units_in(by_item) + units_in(by_group) > 1;
  if (is_divisible && plan->takes_cells &&
      items_in(units_in(by_item), units_in(by_group), ready.group_items) >
          budget_for_unseen(runtime)) {
    plan_for_entries(plan, DEFER, MAX(children_in(by_item), children_in(by_group)), BLOCK_THREADS);
    return;
  }
  plan->batches[BY_ITEM] = whole_list(plan, &ready, BY_ITEM);
  if (__sluice_has_groups())
    plan->batches[BY_GROUP] = whole_list(plan, &ready, BY_GROUP);
  plan->ready_pair ^= 1;
  plan->ready = (Ready){0};
  plan->takes_cells = false;
  plan_running(runtime, ready.group_items, ready.group_bytes, local_bytes);
  if (__sluice_has_waits() && plan->yield_age)
    forbid_repeats(plan);
  else
    allow_repeats(plan, ready);
}

// Takes in the children that a phase has made ready.
INLINE void add_ready(local Plan *plan, const Counts *counts) {
  plan->ready.totals[BY_ITEM] += counts->ready.totals[BY_ITEM];
  plan->ready.first_child[BY_ITEM] |= counts->ready.first_child[BY_ITEM];
  if (__sluice_has_groups()) {
    plan->ready.totals[BY_GROUP] += counts->ready.totals[BY_GROUP];
    plan->ready.first_child[BY_GROUP] |= counts->ready.first_child[BY_GROUP];
    plan->ready.group_items = MAX(plan->ready.group_items, counts->ready.group_items);
    plan->ready.group_bytes = MAX(plan->ready.group_bytes, counts->ready.group_bytes);
  }
  plan->takes_cells |= counts->takes_cells;
}

// Takes in the counts of the parent or of a generation. Returns whether it has planned what comes
// next, which is to resolve, or to stop a runaway.
INLINE bool follow_running(Runtime runtime, const Counts *counts) {
  local Plan *plan = &runtime.block->plan;
  uint listed = children_in(counts->ready.totals[BY_ITEM]);
  uint ran = plan->batches[BY_ITEM].children;
  if (__sluice_has_groups()) {
    listed += children_in(counts->ready.totals[BY_GROUP]);
    ran += plan->batches[BY_GROUP].children;
  }
  add_ready(plan, counts);
  plan->cells_taken = counts->tickets;
  plan->total += listed + counts->unresolved;
  plan->pending += listed + counts->unresolved;
  plan->peak = MAX(plan->peak, plan->pending);
  plan->has_owners = counts->has_owners;
  plan->released = 0;
  if (__builtin_expect(plan->backlog.is_running, false))
    ran = end_part(plan);
  plan->pending -= ran;
  uint used = plan->pool.used;
  settle(&plan->pool, counts->tickets, ran);
  if (__builtin_expect(plan->pool.used >= runtime.block->cap_cells, false)) {
    check_growth(runtime, used, listed);
    if (is_runaway(plan)) {
      plan_alone(plan, DONE);
      return true;
    }
  }

  uint new_cells = counts->tickets > listed ? counts->tickets : 0;
  uint older = counts->touched_events + plan->released;
  if (!new_cells && !older && !plan->has_owners)
    return false;
  plan->new_cells = new_cells;
  plan->touched_events = counts->touched_events;
  uint longest = MAX(MAX(new_cells, older), plan->has_owners ? ran : 0);
  plan_for_entries(plan, RESOLVE, longest, TEAM_THREADS);
  if (runtime.block->is_profiled)
    plan->ended = nanoseconds();
  return true;
}

INLINE void follow_resolving(local Plan *plan, const Counts *counts) {
  add_ready(plan, counts);
  plan->has_cancelled |= counts->has_cancelled;
  plan->pool.back_cells += counts->freed;
  plan->pending -= counts->dropped;
  plan->backlog.length += counts->held;
  if (__sluice_has_waits()) {
    plan->is_turn = false;
    plan->yield_age = MAX(plan->yield_age, counts->has_yielded);
  }
}

// Replaces the plan of the phase that has ended, whose counts are given, with that of the next.
INLINE void plan_next(Runtime runtime, const Counts *counts, uint local_bytes) {
  local Plan *plan = &runtime.block->plan;
  if (plan->phase == RUN) {
    bool has_planned = follow_running(runtime, counts);
    if (counts->has_failed)
      plan_alone(plan, DONE);
    if (counts->has_failed || has_planned)
      return;
  } else if (plan->phase == RESOLVE) {
    follow_resolving(plan, counts);
  } else {
    plan_alone(plan, RESUME);
    return;
  }
  plan_generation(runtime, local_bytes);
}

// Replaces a plan to `RESUME`, in block 0.
INLINE void plan_from_backlog(Runtime runtime, uint local_bytes) {
  const local Backlog *backlog = &runtime.block->plan.backlog;
  if (__sluice_has_waits() && runtime.block->plan.yield_age)
    runtime.block->plan.yield_age = 1;
  resume(runtime);
  plan_running(runtime, backlog->group_items, backlog->group_bytes, local_bytes);
}
