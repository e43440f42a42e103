// A fast path for the scheduler of the dispatcher, the persistent kernel that runs a launch's child
// kernels in rounds called *generations*.
//
// In a chain of children, or several side by side, each generation enqueues one just like itself,
// and planning is a large part of what a link costs. Such a generation frees as many *cells*, the
// records of children, as it takes. So the last plan still holds, and is used again.
//
// Repeats also show how long a generation takes. If that is little beside a barrier across the
// grid, and it is not too wide, block 0 tries it alone, and goes on so for as long as that pays.
#pragma once

#include "pool.h"

// The most work that is tried alone, in multiples of what a block runs at once.
#define MOST_ROUNDS_ALONE 2u
// A trial may be slow, so it is made only in a chain that has lasted this long.
#define REPEATS_BEFORE_TRIAL 4u
// These are in clock cycles. A generation is tried alone if it is briefer than the first. The
// second is about what a barrier across the grid costs. The last two bound the time that the trial
// may lose, at first and after it has gained much, so that one cache miss does not end it.
#define BRIEF_CYCLES 8000u
#define MEETING_CYCLES 2500u
#define FIRST_CREDIT 4000
#define MOST_CREDIT 50000

// Notes that the plan's batches are all of `ready`, so that a repeat of them can be recognised.
INLINE void allow_repeats(local Plan *plan, Ready ready) {
  const local Batch *items = &plan->batches[BY_ITEM], *groups = &plan->batches[BY_GROUP];
  bool is_narrow = items->units <= MOST_ROUNDS_ALONE * BLOCK_THREADS / WARP * items->width &&
                   (!__sluice_has_groups() || groups->units <= MOST_ROUNDS_ALONE * plan->slots);
  plan->running = ready;
  plan->trial = (Trial){.blocks = is_narrow && !is_alone(plan) ? plan->blocks : 0};
}

// No list has these totals.
INLINE void forbid_repeats(local Plan *plan) {
  plan->running.totals[BY_ITEM] = ~0ul;
  plan->trial.blocks = 0;
}

// Whether the generation's time is needed, in `Counts::cycles`.
INLINE bool is_timed(const local Plan *plan) { return plan->trial.blocks; }

INLINE void choose_blocks(local Plan *plan, uint cycles) {
  local Trial *trial = &plan->trial;
  if (!is_alone(plan)) {
    if (++trial->repeats >= REPEATS_BEFORE_TRIAL && cycles < BRIEF_CYCLES) {
      trial->cycles = cycles + MEETING_CYCLES;
      trial->credit = FIRST_CREDIT;
      plan->blocks = 1;
    }
    return;
  }
  long credit = (long)trial->credit + trial->cycles - cycles;
  trial->credit = MIN(credit, MOST_CREDIT);
  if (credit < 0) {
    plan->blocks = trial->blocks;
    trial->blocks = 0;
  }
}

// Plans the next generation and returns true, if it is like the last and there is nothing else to
// do. The tests are joined without branches, which cost one thread more than they would save.
INLINE bool plan_repeat(Runtime runtime, const Counts *counts) {
  local Plan *plan = &runtime.block->plan;
  const Ready *ready = &counts->ready;
  uint children = children_in(ready->totals[BY_ITEM]);
  ulong differences = ready->totals[BY_ITEM] ^ plan->running.totals[BY_ITEM];
  if (__sluice_has_groups()) {
    children += children_in(ready->totals[BY_GROUP]);
    differences |= (ready->totals[BY_GROUP] ^ plan->running.totals[BY_GROUP]) |
                   (ready->group_items ^ plan->running.group_items) |
                   (ready->group_bytes ^ plan->running.group_bytes);
  }
  differences |= (counts->tickets ^ children) | counts->touched_events | counts->has_owners |
                 counts->has_failed;
  if (differences)
    return false;

  Id ended = 0;
#pragma unroll
  for (Granularity granularity = BY_ITEM; granularity <= BY_GROUP; granularity++) {
    if (granularity == BY_GROUP && !__sluice_has_groups())
      break;
    local Batch *batch = &plan->batches[granularity];
    ended |= batch->first_child;
    batch->first_child = ready->first_child[granularity];
    batch->list = ready_list(plan->ready_pair, granularity);
  }
  settle(&plan->pool, children, children);
  if (children == 1 && reusable_cells(runtime) == 1)
    plan->pool.first = ended;
  plan->ready_pair ^= 1;
  plan->generation++;
  plan->total += children;
  plan->peak = MAX(plan->peak, plan->pending + children);
  if (runtime.block->is_profiled)
    plan->started = nanoseconds();
  if (is_timed(plan))
    choose_blocks(plan, counts->cycles);
  return true;
}
