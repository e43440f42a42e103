// The running phase of the dispatcher, the persistent kernel that runs a launch's child kernels:
// distributes one *generation* of ready children over its threads.
//
// The children form two *batches*. In one the *unit* of work is a work-item, and in the other a
// work-group. Each child holds the prefix sum of the units before it, so a batch's units are
// numbered straight through. Threads take them cyclically, and find a unit's child by interpolation
// search. So many small children share a warp, and one wide child covers the GPU.
//
// A child's record is a *cell* in the launch's *store* of device memory. The thread that runs a
// child's last unit frees its cell, which keeps its contents until the next generation.
//
// A *child* is a kernel that another enqueues. The `Plan` says how many CUDA blocks take part, and
// a batch's `width` is the lanes that it uses of each warp, or the threads that each group gets. An
// `Item` is the state of one work-item, and `__sluice_run_block` runs the child's code for it. A
// child that is marked `REPEATS` has more work-items or groups than units, so each unit runs
// several.
#pragma once

#include "counts.h"
#include "item.h"
#include "search.h"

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
INLINE void run_unit(Runtime runtime, Granularity granularity, global Cell *child, ulong index,
                     uint *round) {
  local Block *block = runtime.block;
  Item item = {.runtime = runtime,
               .default_queue = block->default_queue,
               .owner = child->command.owner,
               .child = child,
               .round = *round};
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

// A child's code reads its range and its captures only after the start of its record has said which
// code that is, which would be a second trip to memory. Loading a word of each now brings them into
// the cache in the first trip. The result is 0, but no compiler can tell, so the loads stay.
INLINE uint prefetch_record(Runtime runtime, const global Cell *child) {
  uint last = *(const global uint *)((const global char *)child + runtime.cell_bytes - LIST_BYTES -
                                     sizeof(uint));
  return (last | (uint)child->command.offset[0]) & runtime.cell_bytes % 2;
}

// Frees the cell of a child whose last unit is about to run, and says whether it keeps an event
// open, which is then for the resolving phase to count down.
INLINE void retire(Runtime runtime, Granularity granularity, Found child, Id owner) {
  uint earlier = granularity == BY_GROUP ? runtime.block->plan.batches[BY_ITEM].children : 0;
  put_back(runtime, earlier + child.index, child.id);
  if (__builtin_expect(owner, 0))
    SET_FLAG(runtime, has_owners);
}

// One loop serves both batches, so that the code of each OpenCL C block is inlined once.
INLINE void run(Runtime runtime) {
  const local Plan *plan = &runtime.block->plan;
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

    Found found = {0};
    global Cell *child = 0;
    for (ulong unit = batch->first_unit + first; unit < batch->first_unit + batch->units;
         unit += stride) {
      if (!child || unit - child->command.first_unit >= child->command.units) {
        found = find_child(runtime, batch, unit);
        child = cell_at(runtime, found.id);
        unit += prefetch_record(runtime, child);
      }
      ulong index = unit - child->command.first_unit;
      Id owner = child->command.owner;
      if (index + 1 == child->command.units &&
          (granularity == BY_ITEM || thread_index() % batch->width == 0))
        retire(runtime, granularity, found, owner);
      do
        run_unit(runtime, granularity, child, index, &round);
      while (child->command.flags & REPEATS &&
             (index += child->command.units) < work_of(&child->command));
    }
  }
}
