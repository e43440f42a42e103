// The kernel that runs a launch's descendants: settle, run a generation, settle, and so on.
//
// Invariant: everything written in one phase is visible in the next.
//
// Block 0 plans each phase, and does a small one alone, which costs only the block's barrier. For
// a larger one it orders as many other blocks to join in as the work can use, and then waits for
// them. A fence stands on both sides of each order and each arrival. The launch is cooperative,
// so every block is there to hear.

#include "plan.h"
#include "run.h"

// An order holds the launch's number, its own, and how many blocks take part. 0 blocks means that
// all are to exit.
#define BLOCK_BITS 12

INLINE void await_arrivals(global Store *store, const local Plan *plan) {
  // A child may take as long as it likes.
  for (Patience patience = {0}; load32(&store->arrivals) != plan->blocks - 1;)
    if (plan->phase == SETTLE && gives_up(&patience, store))
      break;
  store32(&store->arrivals, 0);
  fence();
}

// `given` is the last order that this block gave.
INLINE void lead(global Store *store, local Plan *plan, uint launch, local ulong *given,
                 uint local_bytes) {
  if (plan->blocks > 1)
    await_arrivals(store, plan);
  if (plan->phase == RUN)
    plan_settling(store, plan);
  else
    plan_running(store, plan, local_bytes);

  store32(&store->pulse, plan->generation * 2 + plan->phase);
  if (plan->phase == DONE) {
    store64(&store->order, (ulong)launch << 32);
  } else if (plan->blocks > 1) {
    store->plan = *plan;
    fence();
    uint number = ((uint)*given >> BLOCK_BITS) + 1;
    store64(&store->order, *given = (ulong)launch << 32 | (number << BLOCK_BITS | plan->blocks));
  }
}

// `obeyed` is the last order that this block saw.
INLINE void follow(global Store *store, local Plan *plan, uint launch, local ulong *obeyed) {
  if (*obeyed) {
    fence();
    add32(&store->arrivals, 1);
  }
  Patience patience = {0};
  for (uint pulse = 0;;) {
    ulong order = load64(&store->order);
    if (order != *obeyed && order >> 32 == launch) {
      *obeyed = order;
      uint blocks = order % (1 << BLOCK_BITS);
      if (!blocks)
        break;
      if (block_index() < blocks) {
        fence();
        *plan = store->plan;
        return;
      }
    }
    // Only settling that never ends is a fault.
    if (is_time_to_check(&patience)) {
      uint before = pulse;
      pulse = load32(&store->pulse);
      if (pulse != before || pulse % 2 == RUN)
        patience.checks = 0;
      if (has_run_out(&patience, store))
        break;
    }
  }
  plan->phase = DONE;
}

void __sluice_dispatch(global Store *store, uint launch, local Block *block, uint bytes) {
  local Plan *plan = &block->plan;
  if (thread_index() == 0) {
    // The parent's run is the first phase.
    *plan = (Plan){.phase = RUN, .blocks = 1, .generation = store->first_generation};
    block->order = 0;
  }
  if (thread_index() < BLOCK_THREADS / WARP)
    block->warps[thread_index()] = (WarpMeeting){0};
  for (;;) {
    if (thread_index() == 0 && block_index() == 0)
      lead(store, plan, launch, &block->order, bytes - sizeof(Block));
    else if (thread_index() == 0)
      follow(store, plan, launch, &block->order);
    else if (thread_index() - WARP < MOST_SLOTS)
      block->meetings[thread_index() - WARP] = (Meeting){0};
    block_barrier();
    if (plan->phase == DONE)
      return;
    if (plan->phase == RUN)
      run(store, block);
    else
      settle(store, plan);
    block_barrier();
  }
}
