// The *dispatcher*: a persistent kernel that runs all the *children* of a launch (the kernels that
// it enqueues, directly or not), breadth first, in bulk-synchronous steps.
//
// It alternates two phases. *Resolving* ends the children that ran and finds those that are ready.
// *Running* runs those, as one *generation*. The children and all shared state are in the launch's
// *store* of device memory.
//
// Invariant: everything written in one phase is visible in the next.
//
// The CUDA blocks work as a leader and followers. Block 0 plans each phase, and does a small one
// alone, which costs only the block's barrier. For a larger one it broadcasts how many blocks are
// to take part, and then waits for them to arrive: a grid barrier over only those blocks. A fence
// stands on both sides of each broadcast and each arrival. The launch is cooperative, so every
// block is resident.
//
// A `Plan` describes one phase, and a `Block` is a CUDA block's state in shared memory. A
// `Watchdog` counts the polls of a spin-wait, and fails the launch after too many. The leader's
// `heartbeat` tells followers that it is making progress. `load32`, `store64` and the like are
// relaxed atomics.

#include "plan.h"
#include "run.h"

// A broadcast is one word that holds the launch's number, a serial number, and how many blocks take
// part. 0 blocks means that all are to exit.
#define BLOCK_BITS 12

INLINE void await_arrivals(global Store *store, const local Plan *plan) {
  // A child may take as long as it likes.
  for (Watchdog watchdog = {0}; load32(&store->arrivals) != plan->blocks - 1;)
    if (plan->phase == RESOLVE && times_out(&watchdog, store))
      break;
  store32(&store->arrivals, 0);
  fence();
}

// Block 0 waits for the last phase to end, plans the next, and broadcasts it if it needs other
// blocks. `last_sent` is its last broadcast.
INLINE void lead(global Store *store, local Plan *plan, uint launch, local ulong *last_sent,
                 uint local_bytes) {
  if (plan->blocks > 1)
    await_arrivals(store, plan);
  if (plan->phase == RUN)
    plan_resolving(store, plan);
  else
    plan_running(store, plan, local_bytes);

  store32(&store->heartbeat, plan->generation * 2 + plan->phase);
  if (plan->phase == DONE) {
    store64(&store->broadcast, (ulong)launch << 32);
  } else if (plan->blocks > 1) {
    store->plan = *plan;
    fence();
    uint number = ((uint)*last_sent >> BLOCK_BITS) + 1;
    store64(&store->broadcast,
            *last_sent = (ulong)launch << 32 | (number << BLOCK_BITS | plan->blocks));
  }
}

// Any other block reports that it has finished its phase, and waits for one that needs it.
// `last_seen` is the last broadcast that it saw.
INLINE void follow(global Store *store, local Plan *plan, uint launch, local ulong *last_seen) {
  if (*last_seen) {
    fence();
    add32(&store->arrivals, 1);
  }
  Watchdog watchdog = {0};
  for (uint heartbeat = 0;;) {
    ulong broadcast = load64(&store->broadcast);
    if (broadcast != *last_seen && broadcast >> 32 == launch) {
      *last_seen = broadcast;
      uint blocks = broadcast % (1 << BLOCK_BITS);
      if (!blocks)
        break;
      if (block_index() < blocks) {
        fence();
        *plan = store->plan;
        return;
      }
    }
    // A child may run for any length of time, so only a resolving phase that never ends is a fault.
    if (is_time_to_check(&watchdog)) {
      uint before = heartbeat;
      heartbeat = load32(&store->heartbeat);
      if (heartbeat != before || heartbeat % 2 == RUN)
        watchdog.checks = 0;
      if (has_expired(&watchdog, store))
        break;
    }
  }
  plan->phase = DONE;
}

// The body of the dispatcher. `launch` is the launch's number, and `bytes` is the size of `block`
// with the local memory that follows it. `warps` and `group_syncs` are the barrier states of the
// sub-groups and work-groups that the block runs, with at most `MOST_SLOTS` groups at once.
void __sluice_dispatch(global Store *store, uint launch, local Block *block, uint bytes) {
  local Plan *plan = &block->plan;
  if (thread_index() == 0) {
    // The run of the parent, the kernel that the host launched, counts as the first phase.
    *plan = (Plan){.phase = RUN, .blocks = 1, .generation = store->first_generation};
    block->broadcast = 0;
  }
  if (thread_index() < BLOCK_THREADS / WARP)
    block->warps[thread_index()] = (WarpSync){0};
  for (;;) {
    if (thread_index() == 0 && block_index() == 0)
      lead(store, plan, launch, &block->broadcast, bytes - sizeof(Block));
    else if (thread_index() == 0)
      follow(store, plan, launch, &block->broadcast);
    else if (thread_index() - WARP < MOST_SLOTS)
      block->group_syncs[thread_index() - WARP] = (GroupSync){0};
    block_barrier();
    if (plan->phase == DONE)
      return;
    if (plan->phase == RUN)
      run(store, block);
    else
      resolve(store, plan);
    block_barrier();
  }
}
