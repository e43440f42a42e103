// Running one generation: dealing its children's work to threads.
//
// The units of a batch are numbered straight through its children, and dealt round the blocks. So
// many small children share a warp, and one wide child covers the GPU.
#pragma once

#include "item.h"

// After this many guesses, a search falls back on halving.
#define GUESSES 4

// The start of a block's shared memory. The rest is for its groups.
typedef struct {
  Plan plan;
  // The last order that the block gave or saw.
  ulong order;
  Meeting meetings[MOST_SLOTS];
  WarpMeeting warps[BLOCK_THREADS / WARP];
  char local_memory[] __attribute__((aligned(SLUICE_MEMORY_ALIGN)));
} Block;
_Static_assert(sizeof(Block) + SLUICE_GPU_MAX_LOCAL_BYTES <= SLUICE_GPU_DISPATCHER_LOCAL_BYTES, "");

// The child that has this unit. Children of like sizes are found at the first or second guess.
INLINE global Cell *find_child(global Store *store, List list, const local Batch *batch,
                               ulong unit) {
  if (batch->children == 1)
    return cell_at(store, *entry(store, list, 0));
  float density = (float)batch->children / (float)batch->units;
  int low = 0, high = batch->children - 1;
  int probe = ((float)unit + 0.5f) * density;
  for (uint tries = 1;; tries++) {
    probe = MAX(low, MIN(probe, high));
    global Cell *cell = cell_at(store, *entry(store, list, probe));
    long past_start = unit - cell->command.first_unit;
    long past_end = past_start - cell->command.units;
    if (low >= high || (past_start >= 0 && past_end < 0))
      return cell;
    if (past_start < 0)
      high = probe - 1;
    else
      low = probe + 1;
    if (tries >= GUESSES)
      probe = (low + high) / 2;
    else if (past_start < 0)
      probe = high + (int)((float)past_start * density);
    else
      probe = low + (int)((float)past_end * density);
  }
}

// Places the item at the `index`th work-item of a loose child.
INLINE void place_loose(Item *item, ulong index) {
  const global Command *child = &item->child->command;
  item->position[0] = index;
  if (child->work_dim > 1) {
    ulong row = index / child->size[0];
    item->position[0] = index - row * child->size[0];
    item->position[1] = row % child->size[1];
    item->position[2] = row / child->size[1];
  }
}

// Places the item in the `index`th group of a child. Returns false if the group has no work-item
// for this thread.
INLINE bool place_in_group(Item *item, ulong index, uint thread) {
  const global Command *child = &item->child->command;
  uint items = 1, rest = thread;
#pragma unroll
  for (uint dim = 0; dim < 3; dim++) {
    if (dim >= child->work_dim)
      break;
    ulong size = child->size[dim], full = child->local_size[dim], group = index;
    bool is_last = dim + 1 == child->work_dim;
    if (!is_last) {
      group = index % DIVIDE_UP(size, full);
      index /= DIVIDE_UP(size, full);
    }
    uint width = MIN(full, size - group * full);
    item->position[dim] = group * full + (is_last ? rest : rest % width);
    rest /= width;
    items *= width;
  }
  return thread < items;
}

// Keeps a thread at its group's barrier until the whole group has finished.
INLINE void see_group_out(Item *item) {
  bool is_broken = item->meeting->is_broken;
  if (is_broken)
    set_bits(&item->warp->departed, own_lane_bit());
  do
    named_barrier(item->barrier_number, item->threads);
  while (++item->round, item->meeting->busy_rounds[item->round % 2] == item->round);
  if (is_broken) {
    clear_bits(&item->warp->departed, own_lane_bit());
    clear_bits(&item->warp->arrived, own_lane_bit());
  }
}

// Runs this thread's part of one unit. A group has a *slot*: some warps, a barrier and a piece of
// local memory. `round` counts that barrier's uses.
INLINE void run_unit(global Store *store, local Block *block, Shape shape, global Cell *child,
                     ulong index, uint *round) {
  Item item = {.store = store, .owner = child->command.owner, .child = child, .round = *round};
  bool has_work = true;
  if (shape == LOOSE) {
    place_loose(&item, index);
  } else {
    item.threads = block->plan.batches[GROUPED].width;
    uint slot = thread_index() / item.threads;
    item.meets = true;
    item.meeting = &block->meetings[slot];
    item.warp = &block->warps[thread_index() / WARP];
    item.barrier_number = slot + 1;
    item.local_memory = block->local_memory + slot * block->plan.slot_bytes;
    has_work = place_in_group(&item, index, thread_index() % item.threads);
    // A sub-group starts together, even if its lanes have just run loose work-items.
    warp_barrier(~0u);
  }
  if (has_work)
    __sluice_run_block(child->command.kernel_index, &item);
  return_tickets(&item);
  if (shape == GROUPED)
    see_group_out(&item);
  *round = item.round;
}

// One loop serves both shapes, so that each block's code is inlined once.
INLINE void run(global Store *store, local Block *block) {
  const local Plan *plan = &block->plan;
  uint round = 0;
#pragma nounroll
  for (Shape shape = LOOSE; shape <= (__sluice_has_groups() ? GROUPED : LOOSE); shape++) {
    const local Batch *batch = &plan->batches[shape];
    if (!batch->children)
      continue;
    uint first, stride;
    if (shape == LOOSE) {
      // Warps are used from the last, and slots from the first, so small batches run together.
      uint warp = (BLOCK_THREADS - 1 - thread_index()) / WARP, lane = thread_index() % WARP;
      if (lane >= batch->width)
        continue;
      first = (warp * plan->blocks + block_index()) * batch->width + lane;
      stride = BLOCK_THREADS / WARP * plan->blocks * batch->width;
    } else {
      uint slot = thread_index() / batch->width;
      if (slot >= plan->slots)
        continue;
      first = slot * plan->blocks + block_index();
      stride = plan->slots * plan->blocks;
    }

    global Cell *child = 0;
    for (ulong unit = first; unit < batch->units; unit += stride) {
      if (!child || unit - child->command.first_unit >= child->command.units)
        child = find_child(store, ready_list(plan->generation, shape), batch, unit);
      ulong index = unit - child->command.first_unit;
      do
        run_unit(store, block, shape, child, index, &round);
      while (child->command.flags & REPEATS &&
             (index += child->command.units) < work_of(&child->command));
    }
  }
}
