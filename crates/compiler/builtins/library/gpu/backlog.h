// Turns the order in which child kernels (those that kernels enqueue) run from breadth first to
// depth first as memory runs short.
//
// The dispatcher, the persistent kernel that runs them, would like all that is ready to be the next
// *generation*. But a generation gets a *budget* of work-items, so that the records which they make
// will fit in the free *cells*. Ready children that exceed it are pushed, as a *frame*, on a stack:
// the *backlog*. Whenever nothing else is ready, a budget's worth of the top frame runs. That is
// either some whole children, or a *part* of one wide child. So the descendants of one part end
// before the next part starts. The newest children of a frame run first, as on the CPU, since what
// a lopsided tree leaves pending depends on that order.
//
// A child that must wait for the end of a kernel that runs in parts is *held*. It lies on the stack
// just above that kernel's frame, and is released after the last part.
//
// A child's *unit* of work is a work-item or a work-group, and a `Batch` is the children of one
// such granularity that run together. Only block 0 of the dispatcher calls `resume`, and the other
// blocks wait meanwhile, so it alone reads and writes the saved frames.
#pragma once

#include "item.h"
#include "ready.h"
#include "search.h"

// A generation is meant to take at most this share of the cells that are free under the cap. The
// share falls with the square of the fraction that is free, which leaves room for many levels.
#define SHARE_OF_ROOM 0.25f
// Work-items that have not been seen to run may each take this many cells, and stay under the cap.
// Dividing a generation costs time, and a large store is seldom short, so that gets less caution.
#define CAUTIOUS_CELLS SLUICE_GPU_CAUTIOUS_CELLS
#define CAUTIOUS_FAN_OUT SLUICE_GPU_CAUTIOUS_FAN_OUT
#define USUAL_FAN_OUT SLUICE_GPU_USUAL_FAN_OUT
// One work-item that makes very many children says little about how many those will make.
#define MOST_INHERITED_FAN_OUT 256.0f

// `Frame::fan_out_bits` is saved above the bits of `Frame::children`.
#define CHILDREN_BITS 28
#define MOST_FAN_OUT_BITS 15u
_Static_assert(SLUICE_GPU_MAX_CELLS >> CHILDREN_BITS == 0, "");

// The budget for work-items that each take `fan_out` cells.
INLINE float budget_for(Runtime runtime, float fan_out) {
  float room = room_of(runtime), fraction = quotient(room, runtime.block->cap_cells);
  float cells = MAX(room * SHARE_OF_ROOM * fraction * fraction, (float)runtime.block->least_budget);
  return MIN(quotient(cells, MAX(fan_out, 1.0f)), (float)SLUICE_GPU_MAX_BUDGET);
}

// The budget for children of which none has run. They are guessed to be like the last generation.
INLINE float budget_for_unseen(Runtime runtime) {
  const local Plan *plan = &runtime.block->plan;
  uint room = room_of(runtime), cautious = MIN(room, CAUTIOUS_CELLS);
  uint allowed = cautious / CAUTIOUS_FAN_OUT + (room - cautious) / USUAL_FAN_OUT;
  float fan_out = plan->items > 0 ? quotient(plan->cells_taken, plan->items) : 0;
  float budget = budget_for(runtime, MIN(fan_out, MOST_INHERITED_FAN_OUT));
  return MIN(budget, (float)MAX(allowed, runtime.block->least_budget));
}

// Where the ready children of a granularity go in `BACKLOG`.
INLINE uint deferred_base(const local Plan *plan, Granularity granularity) {
  uint below = granularity == BY_GROUP ? children_in(plan->ready.totals[BY_ITEM]) : 0;
  return plan->backlog.length + below;
}

// The phase `DEFER`: all threads copy the ready lists to the backlog, with each last child on top.
INLINE void defer(Runtime runtime) {
  const local Plan *plan = &runtime.block->plan;
#pragma nounroll
  for (Granularity granularity = BY_ITEM; granularity <= BY_GROUP; granularity++) {
    uint children = children_in(plan->ready.totals[granularity]);
    uint base = deferred_base(plan, granularity);
    List list = ready_list(plan->ready_pair, granularity);
#pragma nounroll
    for (uint index = block_index() * BLOCK_THREADS + fresh_thread_index(); index < children;
         index += plan->blocks * BLOCK_THREADS)
      *entry(runtime, BACKLOG, base + index) = *entry(runtime, list, index);
  }
}

INLINE void push_frame(Runtime runtime, uint children) {
  local Backlog *backlog = &runtime.block->plan.backlog;
  Frame top = backlog->top;
  if (top.children) {
    uint index = backlog->saved_frames++;
    *entry(runtime, FRAMES, index) = top.base;
    *entry(runtime, FRAMES + 1, index) = top.children | top.fan_out_bits << CHILDREN_BITS;
    *entry(runtime, FRAMES + 2, index) = top.done;
  }
  backlog->top = (Frame){.base = backlog->length, .children = children};
  backlog->length += children;
}

INLINE void pop_frame(Runtime runtime) {
  local Backlog *backlog = &runtime.block->plan.backlog;
  uint index = --backlog->saved_frames, packed = *entry(runtime, FRAMES + 1, index);
  backlog->top = (Frame){.base = *entry(runtime, FRAMES, index),
                         .children = packed % (1u << CHILDREN_BITS),
                         .done = *entry(runtime, FRAMES + 2, index),
                         .fan_out_bits = packed >> CHILDREN_BITS};
}

// Makes frames of the children that `defer` has copied, if there are any.
INLINE void push_deferred(Runtime runtime) {
  local Plan *plan = &runtime.block->plan;
#pragma nounroll
  for (Granularity granularity = BY_ITEM; granularity <= BY_GROUP; granularity++)
    if (plan->ready.totals[granularity])
      push_frame(runtime, children_in(plan->ready.totals[granularity]));
  plan->backlog.group_items = MAX(plan->backlog.group_items, plan->ready.group_items);
  plan->backlog.group_bytes = MAX(plan->backlog.group_bytes, plan->ready.group_bytes);
  plan->ready = (Ready){0};
  plan->takes_cells = false;
}

// Makes the kernel that the host launched the backlog's first frame. It takes the first cell, or
// the second if it has a gate.
INLINE void push_parent(Runtime runtime) {
  local Plan *plan = &runtime.block->plan;
  const global SluiceGpuParent *given = parent_of(runtime.store);
  uint traits = __sluice_block_traits(given->kernel_index);
  uint local_bytes = (traits & SLUICE_GPU_TRAIT_LOCAL_BYTES) + given->local_bytes;
  Command parent = describe_child(given->kernel_index, traits, &given->range, local_bytes);
  ulong work = work_of(&parent);
  parent.units = MIN(work, 1u << MOST_UNIT_BITS);
  if (parent.units < work)
    parent.flags |= REPEATS;
  if (has_wait_flag(&parent, GATED)) {
    parent.owner = ++plan->pool.used;
    *event_at(runtime, parent.owner) = (Event){.kind = EVENT, .open = 1, .holds = 1};
  }
  Id id = ++plan->pool.used;
  *command_at(runtime, id) = parent;
  *entry(runtime, BACKLOG, 0) = id;
  plan->backlog = (Backlog){.length = 1,
                            .top = {.children = 1},
                            .group_items = is_by_group(&parent) ? group_items_of(&parent) : 0,
                            .group_bytes = local_bytes,
                            .has_parent = true};
}

// Chooses the next generation from the top frame, as one of the plan's batches.
INLINE void resume(Runtime runtime) {
  local Plan *plan = &runtime.block->plan;
  local Backlog *backlog = &plan->backlog;
  push_deferred(runtime);
  if (!backlog->top.children)
    pop_frame(runtime);
  Frame frame = backlog->top;
  uint top = frame.base + frame.children - 1;
  Id first_id = *entry(runtime, BACKLOG, frame.base), last_id = *entry(runtime, BACKLOG, top);
  const global Command *first = command_at(runtime, first_id), *last = command_at(runtime, last_id);

  float items = frame.fan_out_bits ? budget_for(runtime, 1u << (frame.fan_out_bits - 1))
                                   : budget_for_unseen(runtime);
  uint budget = is_by_group(first) ? quotient(items, backlog->group_items) : items;
  budget = MAX(budget, 1);

  plan->batches[BY_ITEM] = plan->batches[BY_GROUP] = (Batch){0};
  local Batch *batch = &plan->batches[is_by_group(first)];
  ulong end = last->first_unit + last->units;
  *batch = (Batch){.first_unit = first->first_unit,
                   .units = end - first->first_unit,
                   .children = frame.children,
                   .first_child = first_id,
                   .list = BACKLOG,
                   .start = frame.base};
  backlog->is_running = true;
  if (frame.done || last->units > budget) {
    batch->start = top;
    batch->children = 1;
    batch->first_child = last_id;
    batch->first_unit = last->first_unit + frame.done;
    batch->units = MIN(last->units - frame.done, budget);
    backlog->is_unfinished = frame.done + batch->units < last->units;
  } else if (batch->units > budget) {
    uint left_behind = find_child(runtime, batch, end - budget - 1).index + 1;
    batch->start += left_behind;
    batch->children -= left_behind;
    batch->first_child = child_of(runtime, batch, 0);
    batch->first_unit = command_at(runtime, batch->first_child)->first_unit;
    batch->units = end - batch->first_unit;
  }
}

// Follows a generation that came from the backlog. It releases the held children of a kernel that
// has ended, and returns how many kernels have.
INLINE uint end_part(local Plan *plan) {
  local Backlog *backlog = &plan->backlog;
  local Frame *top = &backlog->top;
  float fan_out = quotient(plan->cells_taken, plan->items);
  uint bits = 1;
  while (bits < MOST_FAN_OUT_BITS && (float)(1u << (bits - 1)) < fan_out)
    bits++;
  top->fan_out_bits = MAX(top->fan_out_bits, bits);

  backlog->is_running = false;
  if (backlog->is_unfinished) {
    backlog->is_unfinished = false;
    top->done += plan->batches[BY_ITEM].units + plan->batches[BY_GROUP].units;
    return 0;
  }
  uint ended = plan->batches[BY_ITEM].children + plan->batches[BY_GROUP].children;
  plan->released_start = top->base + top->children;
  plan->released = backlog->length - plan->released_start;
  top->done = 0;
  top->children -= ended;
  backlog->length = top->base + top->children;
  // The parent was never counted as pending, and is about to be counted as ended.
  if (backlog->has_parent && !backlog->length) {
    backlog->has_parent = false;
    plan->pending++;
  }
  return ended;
}
