// The GPU's side of `enqueue_kernel`, `enqueue_marker` and the event functions.
//
// They only record what was asked, in *cells*: fixed-size records in the launch's *store* of device
// memory. Children, the enqueued kernels, run breadth first in rounds called *generations*, and
// after each the *dispatcher*, a persistent kernel, acts on the records. So the usual call waits
// for no memory. Event handles are generational indices, which makes a stale one harmless.
//
// `item` is the runtime's state for the calling work-item. A *parent* is a kernel that the host
// launched. An event is *open* until it is complete or has failed, and a *hold* is a reference to
// its cell.
//
// An `Id` is a cell's index. A `Command` is the record of a child, a marker or a `CAPTURE`, which
// is a deferred `capture_event_profiling_info`. Its *owner* is the event that stays open until it
// has ended. `take_cell` allocates a cell against a *ticket* from an atomic counter. If there is
// none, the launch fails, `store->outcome` says why, and `__sluice_leave_item` ends the work-item.
// `entry(store, list, i)` is element `i` of one of the dispatcher's lists. `load32`, `add64` and
// the like are relaxed atomics, and the `_aggregated` ones make one addition for a warp.

#include "cells.h"

#define DEFAULT_GROUP_ITEMS 256u
// `CLK_OUT_OF_RESOURCES`.
#define OUT_OF_RESOURCES (-5)

// Only a parent with barriers has a `group_sync`, through which its work-items learn that one of
// them was ended by a failed launch.
void __sluice_begin_parent(Item *item, ulong store, uint has_barriers,
                           local GroupSync *group_sync) {
  *item = (Item){
      .store = (global Store *)store, .has_group_sync = has_barriers, .group_sync = group_sync};
  if (has_barriers) {
    group_sync->is_aborted = false;
    block_barrier();
  }
}

// Gives back the cells that the work-item reserved and did not use.
void __sluice_end_parent(Item *item) { return_tickets(item); }

// A parent's work-group barrier. A thread that has exited counts as having arrived.
void __sluice_parent_barrier(Item *item) {
  block_barrier();
  if (item->group_sync->is_aborted)
    __sluice_leave_item();
}

// Comes before each instruction that waits for `lanes`. Such an instruction would go on without a
// work-item that a failed launch has ended, and would get no defined value from it. So in that case
// this function ends the other lanes' work-items too.
void __sluice_parent_await_lanes(Item *item, uint lanes) {
  if ((converged_lanes() & lanes) != lanes && living_lanes(lanes) != lanes &&
      load32(&item->store->outcome))
    __sluice_leave_item();
}

// A handle is the generation that made the event, then its cell. A cell is not used twice in one
// generation, so no later event has the same handle.
INLINE bool is_live(Item *item, ulong handle) {
  global Store *store = item->store;
  if (handle == item->newest_event)
    return handle != 0;
  uint age = store->generation - (uint)(handle >> 32);
  Id id = handle;
  if (!id || age > store->generation - store->first_generation)
    return false;
  if (id >= store->setup.cells && id >= load32(&store->setup.cells))
    return false;
  global Event *event = event_at(store, id);
  ulong own_handle = load64(&event->handle);
  int references = load32(&event->references);
  bool is_event = event->kind == EVENT || event->kind == USER_EVENT;
  return is_event && own_handle == handle && references > 0;
}

INLINE ulong new_event(Item *item, Kind kind, Id parent) {
  Id id = take_cell(item);
  ulong handle = (ulong)item->store->generation << 32 | id;
  *event_at(item->store, id) = (Event){.kind = kind,
                                       .parent = parent,
                                       .handle = handle,
                                       .open = 1,
                                       .holds = kind == EVENT ? 2 : 1,
                                       .references = 1,
                                       .is_listed = true};
  return item->newest_event = handle;
}

// Has the dispatcher look at an event again, by listing it as `TOUCHED`. It looks at all the events
// of this generation anyway.
INLINE void touch(Item *item, ulong handle) {
  global Store *store = item->store;
  bool is_new = handle >> 32 == store->generation;
  if (!is_new && !exchange32(&event_at(store, handle)->is_listed, true))
    *entry(store, TOUCHED, fetch_add_aggregated(&store->touched_events, 1)) = handle;
}

INLINE int check(Item *item, ulong queue, uint wait_count, const ulong *wait_list) {
  const global ulong *queues = item->store->setup.queues;
#pragma nounroll
  for (uint index = 0; queues[index] != queue;)
    if (++index == SLUICE_MAX_QUEUES)
      return SLUICE_INVALID_QUEUE;
  for (uint index = 0; index < wait_count; index++)
    if (!is_live(item, wait_list[index]))
      return SLUICE_INVALID_EVENT_WAIT_LIST;
  return 0;
}

INLINE Id hold(Item *item, ulong handle) {
  add64(&event_at(item->store, handle)->holds, 1);
  return handle;
}

// Stores a wait list: the first event in the command, and the rest in a chain of `WAITS` cells.
INLINE void set_waits(Item *item, Command *command, uint count, const ulong *list) {
  if (count)
    command->wait = hold(item, list[0]);
  for (uint done = 1; done < count; done += WAITS_IN_CELL) {
    Id id = take_cell(item);
    global Waits *waits = &cell_at(item->store, id)->waits;
    uint length = MIN(count - done, WAITS_IN_CELL);
    waits->kind = WAITS;
    waits->next = command->more_waits;
    waits->count = length;
    for (uint index = 0; index < length; index++)
      waits->events[index] = hold(item, list[done + index]);
    command->more_waits = id;
  }
}

INLINE void set_range(Command *child, const SluiceRange *range, bool must_divide) {
  child->work_dim = range->work_dim;
  uint room = DEFAULT_GROUP_ITEMS;
#pragma unroll
  for (uint dim = 0; dim < 3; dim++) {
    ulong size = range->global_size[dim];
    uint items = range->local_size[dim];
    if (!range->local_size[0]) {
      items = MAX(MIN(size, room), 1);
      while (must_divide && size % items)
        items--;
      room /= items;
    }
    child->size[dim] = size;
    child->offset[dim] = range->global_offset[dim];
    child->local_size[dim] = items;
  }
}

int __sluice_item_enqueue(Item *item, const SluiceChildRequest *request) {
  global Store *store = item->store;
  const ulong *wait_list = (const ulong *)request->wait_list;
  int status = check(item, request->queue, request->wait_count, wait_list);
  if (status) {
    add64(&store->refused, 1);
    return status;
  }

  // A block's *traits* are the size of its `local` variables and flags such as whether it has
  // barriers. One that uses local memory or barriers is scheduled `BY_GROUP`, in whole work-groups.
  // `__sluice_has_groups` says whether the program has any such block.
  uint traits = __sluice_block_traits(request->kernel_index);
  uint local_bytes = (traits & SLUICE_GPU_TRAIT_LOCAL_BYTES) + request->local_bytes;
  if (local_bytes > SLUICE_GPU_MAX_LOCAL_BYTES)
    return OUT_OF_RESOURCES;
  bool is_by_group = __sluice_has_groups() && (local_bytes || traits & SLUICE_GPU_TRAIT_BARRIERS);
  Command child = {.kind = CHILD,
                   .granularity = is_by_group ? BY_GROUP : BY_ITEM,
                   .owner = item->owner,
                   .local_bytes = local_bytes,
                   .kernel_index = request->kernel_index};
  set_range(&child, &request->range, traits & SLUICE_GPU_TRAIT_UNIFORM);
  global Cell *cell = cell_at(store, take_cell(item));
  const ulong *arguments = (const ulong *)request->arguments;
  __builtin_memcpy(cell->arguments, arguments, request->argument_bytes);
  set_waits(item, &child, request->wait_count, wait_list);
  if (request->event_out) {
    child.owner = *(ulong *)request->event_out = new_event(item, EVENT, item->owner);
    child.flags = HAS_EVENT;
  }
  cell->command = child;

  if (item->owner)
    add_aggregated(&event_at(store, item->owner)->open, 1);
  add64(&store->accepted, 1);
  return 0;
}

int __sluice_item_marker(Item *item, ulong queue, uint wait_count, const ulong *wait_list,
                         ulong *event_out) {
  int status = check(item, queue, wait_count, wait_list);
  if (status || !event_out)
    return status;
  Command marker = {.kind = MARKER};
  set_waits(item, &marker, wait_count, wait_list);
  marker.owner = *event_out = new_event(item, EVENT, 0);
  *command_at(item->store, take_cell(item)) = marker;
  return 0;
}

ulong __sluice_item_create_user_event(Item *item) { return new_event(item, USER_EVENT, 0); }

void __sluice_item_set_user_event_status(Item *item, ulong handle, int status) {
  if (status > 0 || !is_live(item, handle))
    return;
  global Event *event = event_at(item->store, handle);
  if (event->kind == USER_EVENT && load32(&event->user_status) == UNSET) {
    store32(&event->user_status, status ? SET_FAILED : SET_COMPLETE);
    touch(item, handle);
  }
}

void __sluice_item_retain_event(Item *item, ulong handle) {
  if (is_live(item, handle))
    add32(&event_at(item->store, handle)->references, 1);
}

void __sluice_item_release_event(Item *item, ulong handle) {
  if (!is_live(item, handle))
    return;
  add32(&event_at(item->store, handle)->references, -1);
  if (handle == item->newest_event)
    item->newest_event = 0;
  else
    touch(item, handle);
}

int __sluice_item_is_valid_event(Item *item, ulong handle) {
  item->newest_event = 0; // Another work-item may have released it.
  return is_live(item, handle);
}

void __sluice_item_capture_profiling(Item *item, ulong handle, ulong *into) {
  global Store *store = item->store;
  if (!store->setup.is_profiled || !is_live(item, handle))
    return;
  global Event *event = event_at(store, handle);
  if (is_open(load64(&event->open))) {
    Command capture = {.kind = CAPTURE, .times = (global ulong *)into, .wait = hold(item, handle)};
    *command_at(store, take_cell(item)) = capture;
  } else {
    write_times(event, (global ulong *)into);
  }
}

ulong __sluice_item_children_pending(Item *item) {
  return load64(&item->store->accepted) - item->store->ended;
}

ulong __sluice_item_children_room(Item *item) {
  global Store *store = item->store;
  ulong room = store->setup.cell_limit - 1 - store->used_cells + store->free_cells;
  ulong taken = load64(&store->tickets) - (item->end_ticket - item->next_ticket);
  return room - MIN(taken, room);
}
