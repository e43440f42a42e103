// The *dispatcher*: a persistent kernel that runs all the *children* of a launch (the kernels that
// it enqueues, directly or not), in bulk-synchronous *phases*.
//
// Most phases *run* a *generation* of ready children. Others *resolve* dependencies, or *defer*
// children to a stack, the *backlog*, to save memory. The children are in the launch's *store* of
// device memory, and the *parent* is the kernel that the host launched.
//
// Between phases, one thread of each CUDA block, the *planner*, makes the next `Plan`. A phase
// costs as little synchronisation as its size allows: a barrier across the grid, or block 0's own
// barrier, or, if the planner's warp is enough, only that warp's.
//
// A `Block` is a CUDA block's state in shared memory, and the *mailbox* is host memory for the
// results. `load32`, `store32` and the like are relaxed atomics.

#include "grid.h"
#include "plan.h"
#include "run.h"

// Work-items are given to the last warp first.
#define PLANNER (BLOCK_THREADS - WARP)

// The run of the parent counts as the first phase.
INLINE void start(Runtime runtime) {
  global Store *store = runtime.store;
  local Block *block = runtime.block;
  block->plan = (Plan){.phase = RUN, .generation = store->first_generation};
  forbid_repeats(&block->plan);
  block->counts = store->count_sets[0].counts;
  block->default_queue = store->setup.default_queue;
  block->cells = store->setup.cells;
  block->cap_cells = store->setup.cap_cells;
  block->least_budget = store->setup.least_budget;
  block->most_listed = store->setup.most_listed;
  block->is_profiled = store->setup.is_profiled;
  block->meetings = block->counts_index = block->broadcasts = 0;
  if (!store->setup.runs_parent)
    return;
  block->plan.backlog.length = 1;
  if (block_index() == 0)
    push_parent(runtime);
}

// Reports to the host, in block 0. A launch that has `STALLED`, which is one in which the
// dispatcher timed out, keeps that outcome in the store, so that every block sees it.
INLINE void report(Runtime runtime) {
  global Store *store = runtime.store;
  const local Plan *plan = &runtime.block->plan;
  global SluiceGpuMailbox *mailbox = (global SluiceGpuMailbox *)store->setup.mailbox;
  ulong refused = load64(&store->refused);
  uint outcome = load32(&store->outcome);
  if (!outcome && is_runaway(plan)) {
    outcome = SLUICE_GPU_AT_CAP;
    refused++;
  }
  // Children that are left when none is ready wait for an event that can never complete.
  if (!outcome && plan->pending)
    outcome = SLUICE_GPU_STUCK;
  if (!outcome && plan->has_cancelled)
    outcome = SLUICE_GPU_CANCELLED;
  mailbox->outcome = outcome;
  mailbox->total = plan->total;
  mailbox->peak = plan->peak;
  mailbox->refused = refused;
  mailbox->ignored_refusal = load32(&store->ignored_refusal);
  store->ignored_refusal = 0;
  if (__sluice_has_waits()) {
    // The host is told only of the program's own children. A failed launch may have counted more
    // continuations than it accepted, and may leave some that have yielded.
    ulong continuations = load64(&store->continuations);
    ulong total = plan->total - MIN(continuations, plan->total);
    mailbox->total = total;
    mailbox->peak = MIN(plan->peak, total);
    store->continuations = 0;
#pragma nounroll
    for (uint stack = 0; outcome && stack < YIELDED_STACKS; stack++)
      store->yielded[stack] = 0;
  }

  store->first_generation = plan->generation + 1;
  store->refused = 0;
  if (outcome != SLUICE_GPU_STALLED)
    store->outcome = SLUICE_GPU_COMPLETE;
}

// Follows each plan that is not simply for block 0 to run children alone again. `was_alone` says
// that the other blocks are waiting for a broadcast.
INLINE void coordinate(Runtime runtime, bool was_alone, uint local_bytes) {
  local Plan *plan = &runtime.block->plan;
  if (block_index() != 0) {
    if (plan->phase != DONE && is_alone(plan))
      await_broadcast(runtime);
  } else {
    if (plan->phase == RESUME) {
      plan_from_backlog(runtime, local_bytes);
      was_alone = true;
    }
    if (was_alone && plan->phase == DONE)
      broadcast_done(runtime);
    else if (was_alone && !is_alone(plan))
      broadcast(runtime);
    if (plan->phase == DONE)
      report(runtime);
  }
  if (plan->phase == DONE)
    depart(runtime.store);
  else if (!is_alone(plan))
    begin_together(runtime);
}

// What the planner does between two phases. The plan that `start` makes has no blocks.
INLINE void change_phase(Runtime runtime, uint local_bytes) {
  local Block *block = runtime.block;
  local Plan *plan = &block->plan;
  bool was_alone = runtime.is_alone;
  if (is_timed(plan) && block_index() == 0)
    UPDATE_COUNT(runtime, store32, cycles, clock_cycles() - block->started_at);
  if (plan->blocks > 1) {
    bool has_met = meet(runtime);
    block->counts = *counts_in_store(runtime);
    // The launch has failed, and every block will time out.
    if (!has_met) {
      plan->phase = RUN;
      block->counts.has_failed = true;
    }
  }
  Counts counts = block->counts;
  block->counts = (Counts){0};
  bool is_repeat = plan_repeat(runtime, &counts);
  if (__builtin_expect(is_repeat && was_alone && is_alone(plan) && !is_timed(plan), true))
    return;
  if (!is_repeat)
    plan_next(runtime, &counts, local_bytes);
  if (!was_alone || !is_alone(plan) || plan->phase >= RESUME)
    coordinate(runtime, was_alone, local_bytes);
  if (is_alone(plan))
    beat(runtime);
  block->started_at = clock_cycles();
}

// The body of the dispatcher. `bytes` is the size of `block` with the local memory that follows it.
// `warps` and `group_syncs` are the barrier states of the sub-groups and work-groups that the block
// runs, with at most `MOST_SLOTS` groups at once.
void __sluice_dispatch(global Store *store, local Block *block, uint bytes) {
  block = kept_in_register(block);
  Runtime runtime = {store, block, store->setup.cell_bytes, .is_dispatcher = true};
  const local Plan *plan = &block->plan;
  bool is_planners_warp = thread_index() >= PLANNER;
  if (thread_index() == PLANNER)
    start(runtime);
  if (thread_index() < BLOCK_THREADS / WARP)
    block->warps[thread_index()] = (WarpSync){0};
  for (;;) {
    if (is_planners_warp) {
      if (__sluice_has_groups() && thread_index() - PLANNER < MOST_SLOTS)
        block->group_syncs[thread_index() - PLANNER] = (GroupSync){0};
      if (thread_index() == PLANNER)
        change_phase(runtime, bytes - sizeof(Block));
      warp_barrier(~0u);
    }
    // The other warps stay at the block's barrier for as long as they are not needed.
    bool is_one_warp = is_planners_warp && plan->is_one_warp;
    if (!is_one_warp)
      block_barrier();
    Phase phase = plan->phase;
    runtime.is_alone = is_alone(plan);
    bool has_work = block_index() < plan->blocks;
    if (has_work && phase == RUN)
      run(runtime);
    else if (phase == DONE)
      return;
    else if (has_work && phase == RESOLVE)
      resolve(runtime);
    else if (has_work)
      defer(runtime);
    if (is_one_warp)
      warp_barrier(~0u);
    else
      block_barrier();
  }
}
