// The GPU's side of `enqueue_kernel`, `enqueue_marker` and the event functions.
//
// They record what was asked, in *cells*: fixed-size records in the launch's *store* of device
// memory. Children, the enqueued kernels, run in rounds called *generations*. A child that waits
// for nothing goes straight on the list for the next one. All else is left for the *dispatcher*, a
// persistent kernel, to act on after this generation, so those calls seldom wait for memory. Event
// handles are generational indices, which makes a stale one harmless.
//
// `item` is the runtime's state for the calling work-item. A *parent* is a kernel that the host
// launched. An event is *open* until it is complete or has failed, and a *hold* is a reference to
// its cell.
//
// An `Id` is a cell's index. A `Command` is the record of a child, a marker or a `CAPTURE`, which
// is a deferred `capture_event_profiling_info`. Its *owner* is the event that stays open until it
// has ended. `take_cell` allocates a cell against a *ticket* from an atomic counter. If there is
// none, the launch fails, `store->outcome` says why, and `__sluice_leave_item` ends the work-item.
// `entry(runtime, list, i)` is element `i` of one of the dispatcher's lists. `load32`, `add64` and
// the like are relaxed atomics, and the `_aggregated` ones make one addition for a warp. The
// `_COUNT` macros do the same on the counts from which the dispatcher plans its next step.

#include "waits.h"

// `CLK_OUT_OF_RESOURCES`.
#define OUT_OF_RESOURCES (-5)

// Only a parent with barriers has a `group_sync`, through which its work-items learn that one of
// them was ended by a failed launch.
void __sluice_begin_parent(Item *item, ulong store, uint has_barriers,
                           local GroupSync *group_sync) {
  const global SluiceGpuSetup *setup = &((global Store *)store)->setup;
  *item = (Item){.runtime = {.store = (global Store *)store, .cell_bytes = setup->cell_bytes},
                 .default_queue = setup->default_queue,
                 .has_group_sync = has_barriers,
                 .group_sync = group_sync};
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
      load32(&item->runtime.store->outcome))
    __sluice_leave_item();
}

INLINE int check(Item *item, ulong queue, uint wait_count, const ulong *wait_list) {
  if (queue != item->default_queue && !(__sluice_has_waits() && queue == SLUICE_OWN_QUEUE)) {
    const global ulong *queues = item->runtime.store->setup.queues;
#pragma nounroll
    for (uint index = 0; queues[index] != queue;)
      if (++index == SLUICE_MAX_QUEUES)
        return SLUICE_INVALID_QUEUE;
  }
  for (uint index = 0; index < wait_count; index++)
    if (!is_live(item, wait_list[index]))
      return SLUICE_INVALID_EVENT_WAIT_LIST;
  return 0;
}

// Stores a wait list: the first event in the command, unless that has one already, and the rest in
// a chain of `WAITS` cells.
INLINE void set_waits(Item *item, Command *command, uint count, const ulong *list) {
  uint done = 0;
  if (count && !command->wait)
    command->wait = hold(item, list[done++]);
  for (; done < count; done += WAITS_IN_CELL) {
    Id id = take_cell(item);
    global Waits *waits = &cell_at(item->runtime, id)->waits;
    uint length = MIN(count - done, WAITS_IN_CELL);
    waits->kind = WAITS;
    waits->next = command->more_waits;
    waits->count = length;
    for (uint index = 0; index < length; index++)
      waits->events[index] = hold(item, list[done + index]);
    command->more_waits = id;
  }
}

int __sluice_item_enqueue(Item *item, const SluiceChildRequest *request) {
  Runtime runtime = item->runtime;
  const ulong *wait_list = (const ulong *)request->wait_list;
  int status = check(item, request->queue, request->wait_count, wait_list);
  if (status) {
    add64(&runtime.store->refused, 1);
    return status;
  }

  // A block's *traits* are the size of its `local` variables and flags such as whether it has
  // barriers.
  uint traits = __sluice_block_traits(request->kernel_index);
  uint local_bytes = (traits & SLUICE_GPU_TRAIT_LOCAL_BYTES) + request->local_bytes;
  if (local_bytes > SLUICE_GPU_MAX_LOCAL_BYTES)
    return OUT_OF_RESOURCES;
  Command child = describe_child(request->kernel_index, traits, &request->range, local_bytes);
  if (__sluice_has_waits() && request->role) {
    add_aggregated(&runtime.store->continuations, 1);
    if (continue_in_join(item, request))
      return 0;
    child.flags |= CONTINUES | (request->role & SLUICE_YIELDS ? YIELDS : 0);
  }
  Id owner = child.owner = owner_for(item, request);
  if (request->flags != SLUICE_NO_WAIT && own_gate(item))
    child.wait = hold(item, own_gate(item));
  else if (request->flags != SLUICE_NO_WAIT && PLANNED(runtime, backlog.is_unfinished))
    child.flags |= HELD;

  ulong work = work_of(&child);
  Id id;
  bool is_ready = !request->wait_count && !child.wait && !(child.flags & (HELD | YIELDS));
  if (is_ready && !request->event_out && draws_singly(item) && reserve_units(runtime, work)) {
    id = take_ready_cell(item, &child, work);
  } else {
    id = take_cell(item);
    set_waits(item, &child, request->wait_count, wait_list);
    if (request->event_out) {
      child.owner = *(ulong *)request->event_out = new_event(item, EVENT, owner);
      child.flags |= HAS_EVENT;
    }
    UPDATE_COUNT(runtime, add32, unresolved, 1);
  }
  if (has_wait_flag(&child, GATED) && !request->role)
    child.owner = new_gate(item, child.owner);
  global Cell *cell = cell_at(runtime, id);
  const ulong *arguments = (const ulong *)request->arguments;
  __builtin_memcpy(cell->arguments, arguments, request->argument_bytes);
  cell->command = child;

  if (owner)
    add_aggregated(&event_at(runtime, owner)->open, 1);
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
  *command_at(item->runtime, take_cell(item)) = marker;
  return 0;
}

ulong __sluice_item_create_user_event(Item *item) {
  return draws_singly(item) ? new_event(item, USER_EVENT, 0) : reusable_user_event(item);
}

void __sluice_item_set_user_event_status(Item *item, ulong handle, int status) {
  if (status > 0 || !is_live(item, handle))
    return;
  global Event *event = event_of(item->runtime, handle);
  if (event->kind != EVENT && load32(&event->user_status) == UNSET) {
    store32(&event->user_status, status ? SET_FAILED : SET_COMPLETE);
    touch(item, handle);
  }
}

void __sluice_item_retain_event(Item *item, ulong handle) {
  if (is_live(item, handle))
    add32(&event_of(item->runtime, handle)->references, 1);
}

void __sluice_item_release_event(Item *item, ulong handle) {
  if (!is_live(item, handle))
    return;
  // The work-item that reuses the cell must see all that this one did to the event.
  if (version_of(handle) && handle != item->newest_event)
    fence();
  add32(&event_of(item->runtime, handle)->references, -1);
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
  Runtime runtime = item->runtime;
  if (!SETUP(runtime, is_profiled) || !is_live(item, handle))
    return;
  global Event *event = event_of(runtime, handle);
  if (is_open(load64(&event->open))) {
    Command capture = {.kind = CAPTURE, .times = (global ulong *)into, .wait = hold(item, handle)};
    *command_at(runtime, take_cell(item)) = capture;
  } else {
    write_times(event, (global ulong *)into);
  }
}

ulong __sluice_item_children_pending(Item *item) {
  Runtime runtime = item->runtime;
  uint by_item = children_in(READ_COUNT(runtime, load64, ready.totals[BY_ITEM]));
  uint by_group = children_in(READ_COUNT(runtime, load64, ready.totals[BY_GROUP]));
  return PLANNED(runtime, pending) + by_item + by_group + READ_COUNT(runtime, load32, unresolved);
}

ulong __sluice_item_children_room(Item *item) {
  uint room = room_of(item->runtime);
  uint taken = READ_COUNT(item->runtime, load32, tickets) - (item->end_ticket - item->next_ticket);
  return room - MIN(taken, room);
}

// If several causes are ignored, the host is told of one.
void __sluice_item_ignored_refusal(Item *item, int code) {
  max32(&item->runtime.store->ignored_refusal, -code);
}

ulong __sluice_item_stash(Item *item, const ulong *from, uint words) {
  return stash(item, from, words);
}

void __sluice_item_unstash(Item *item, ulong name, ulong *to, uint words) {
  unstash(item->runtime, name, to, words);
}

int __sluice_item_event_status(Item *item, ulong handle) {
  ulong open = load64(&event_of(item->runtime, handle)->open);
  return is_open(open) ? SLUICE_EVENT_PENDING : open & EVENT_FAILED ? SLUICE_EVENT_FAILED : 0;
}
