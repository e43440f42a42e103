// The running phase of the dispatcher, the persistent kernel that runs a launch's child kernels:
// distributes one *generation* of ready children over its threads.
//
// The children form two *batches*. In one the *unit* of work is a work-item, and in the other a
// work-group. Each child holds the prefix sum of the units before it, so a batch's units are
// numbered straight through. Threads take them cyclically, and find a unit's child by interpolation
// search. So many small children share a warp, and one wide child covers the GPU.
//
// A child's record is a *cell* in the launch's *store* of device memory.
//
// A *child* is a kernel that another enqueues, and `entry(store, list, i)` is the cell of the `i`th
// ready one. The `Plan` says how many CUDA blocks take part, and a batch's `width` is the lanes
// that it uses of each warp, or the threads that each group gets. An `Item` is the state of one
// work-item, and `__sluice_run_block` runs the child's code for it. A child that is marked
// `REPEATS` has more work-items or groups than units, so each unit runs several.
#pragma once

#include "item.h"

// After this many guesses, the interpolation search falls back on bisection.
#define GUESSES 4

// The start of a block's shared memory. The rest is for its groups.
typedef struct {
  Plan plan;
  // The last announcement of a plan, from block 0 to the others, that the block sent or saw.
  ulong broadcast;
  // The barrier state of each group and each sub-group that the block runs at once.
  GroupSync group_syncs[MOST_SLOTS];
  WarpSync warps[BLOCK_THREADS / WARP];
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

// Places the item at the `index`th work-item of a child that runs by work-item.
INLINE void place_in_range(Item *item, ulong index) {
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

// Keeps a thread at its group's barrier until the whole group has finished, since the hardware's
// barrier waits for all its threads. A work-item that is still running marks each use of the
// barrier in `busy_rounds`. `is_aborted` says that a failed launch has ended a work-item early, and
// `departed` then tells the sub-group not to wait for this lane.
INLINE void wait_for_group(Item *item) {
  bool is_aborted = item->group_sync->is_aborted;
  if (is_aborted)
    set_bits(&item->warp->departed, own_lane_bit());
  do
    named_barrier(item->barrier_number, item->threads);
  while (++item->round, item->group_sync->busy_rounds[item->round % 2] == item->round);
  if (is_aborted) {
    clear_bits(&item->warp->departed, own_lane_bit());
    clear_bits(&item->warp->arrived, own_lane_bit());
  }
}

// Runs this thread's part of one unit. A group has a *slot*: some warps, a barrier and a piece of
// local memory. `round` counts that barrier's uses.
INLINE void run_unit(global Store *store, local Block *block, Granularity granularity,
                     global Cell *child, ulong index, uint *round) {
  Item item = {.store = store, .owner = child->command.owner, .child = child, .round = *round};
  bool has_work = true;
  if (granularity == BY_ITEM) {
    place_in_range(&item, index);
  } else {
    item.threads = block->plan.batches[BY_GROUP].width;
    uint slot = thread_index() / item.threads;
    item.has_group_sync = true;
    item.group_sync = &block->group_syncs[slot];
    item.warp = &block->warps[thread_index() / WARP];
    item.barrier_number = slot + 1;
    item.local_memory = block->local_memory + slot * block->plan.slot_bytes;
    has_work = place_in_group(&item, index, thread_index() % item.threads);
    // A sub-group starts together, even if its lanes have just run units of the other batch.
    warp_barrier(~0u);
  }
  if (has_work)
    __sluice_run_block(child->command.kernel_index, &item);
  // This gives back the cells that the work-item reserved for its own children and did not use.
  return_tickets(&item);
  if (granularity == BY_GROUP)
    wait_for_group(&item);
  *round = item.round;
}

// One loop serves both batches, so that the code of each OpenCL C block is inlined once.
INLINE void run(global Store *store, local Block *block) {
  const local Plan *plan = &block->plan;
  uint round = 0;
#pragma nounroll
  for (Granularity granularity = BY_ITEM;
       granularity <= (__sluice_has_groups() ? BY_GROUP : BY_ITEM); granularity++) {
    const local Batch *batch = &plan->batches[granularity];
    if (!batch->children)
      continue;
    uint first, stride;
    if (granularity == BY_ITEM) {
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
        child = find_child(store, ready_list(plan->generation, granularity), batch, unit);
      ulong index = unit - child->command.first_unit;
      do
        run_unit(store, block, granularity, child, index, &round);
      while (child->command.flags & REPEATS &&
             (index += child->command.units) < work_of(&child->command));
    }
  }
}
