// Keeps the CUDA blocks of the dispatcher, the persistent kernel that runs a launch's child
// kernels, in step. One thread of each block calls these functions between phases.
//
// A phase is done either by block 0 alone, or by all blocks together. After one that they did
// together, they *meet* at a barrier across the grid, read the same counts, and each makes the same
// next plan. So a run of such phases costs one barrier each, and no messages. When a plan is for
// block 0 alone, the others wait until it *broadcasts* one that needs them. The launch is
// cooperative, so every block is resident.
//
// Invariant: everything written in one phase is visible in the next. An arrival at the barrier and
// a broadcast are releases, and the loads that wait for them are acquires.
//
// The *store* is the launch's state in device memory. A `Watchdog` counts the polls of a spin-wait,
// and fails the launch after too many. A child may run for any length of time, so only the other
// phases count against it.
#pragma once

#include "store.h"
#include "watchdog.h"

// The last broadcast of a launch. The others are 1 and 0 in turn.
#define ALL_DONE 2u

// Returns false if the wait timed out.
INLINE bool meet(Runtime runtime) {
  global Store *store = runtime.store;
  uint expected = ++runtime.block->meetings * block_count();
  add_release(&store->arrivals, 1);
  for (Watchdog watchdog = {0}; (int)(load_acquire(&store->arrivals) - expected) < 0;) {
    if (!is_time_to_check(&watchdog))
      continue;
    if (runtime.block->plan.phase == RUN)
      watchdog.checks = 0;
    if (has_expired(&watchdog, store))
      return false;
  }
  return true;
}

// Starts a phase that all blocks do together, with the next set of counts. Every block has read the
// set after that one by now, so block 0 clears it.
INLINE void begin_together(Runtime runtime) {
  uint index = runtime.block->counts_index + 1;
  runtime.block->counts_index = index = index == COUNT_SETS ? 0 : index;
  if (block_index() == 0)
    runtime.store->count_sets[index + 1 == COUNT_SETS ? 0 : index + 1].counts = (Counts){0};
}

// Shows the waiting blocks that block 0 makes progress, and whether children are running.
INLINE void beat(Runtime runtime) {
  const local Plan *plan = &runtime.block->plan;
  store32(&runtime.store->heartbeat, plan->generation * 2 + (plan->phase == RUN));
}

// The others have met block 0 since they read its last plan, so that can be overwritten.
INLINE void broadcast(Runtime runtime) {
  runtime.store->plan = runtime.block->plan;
  store_release(&runtime.store->broadcast, runtime.block->broadcasts ^= 1);
}

INLINE void broadcast_done(Runtime runtime) { store32(&runtime.store->broadcast, ALL_DONE); }

// Waits for block 0's next plan, and adopts it.
INLINE void await_broadcast(Runtime runtime) {
  global Store *store = runtime.store;
  local Block *block = runtime.block;
  Watchdog watchdog = {0};
  for (uint heartbeat = 0;;) {
    uint number = load_acquire(&store->broadcast);
    if (number == ALL_DONE)
      break;
    if (number != block->broadcasts) {
      block->broadcasts = number;
      block->plan = store->plan;
      return;
    }
    if (!is_time_to_check(&watchdog))
      continue;
    uint before = heartbeat;
    heartbeat = load32(&store->heartbeat);
    if (heartbeat != before || heartbeat % 2)
      watchdog.checks = 0;
    if (has_expired(&watchdog, store))
      break;
  }
  block->plan.phase = DONE;
  block->plan.is_one_warp = false;
}

// The last block to leave clears what the blocks share, for the next launch.
INLINE void depart(global Store *store) {
  if (fetch_add32(&store->departures, 1) + 1 != block_count())
    return;
  store->arrivals = store->broadcast = store->departures = 0;
#pragma unroll
  for (uint index = 0; index < COUNT_SETS; index++)
    store->count_sets[index].counts = (Counts){0};
}
