// The resolving phase of the dispatcher, the persistent kernel that runs a launch's child kernels.
// It follows each *generation* of children: it ends those that ran, completes events, and finds
// what is ready. This is one step of a parallel topological sort, by dependency counting.
//
// Commands and events are *cells*, fixed-size records in the launch's *store* of device memory. An
// event is a countdown latch, which is *open* until its count reaches zero and then *closes*. It
// has a lock-free stack of waiting commands. A command waits for one event at a time.
//
// An event has two reference counts. Its `references` are OpenCL's, which kernels retain and
// release; at zero its handle becomes invalid. Its `holds` keep its cell from being freed. There is
// one hold for all the references together, one for each command that still waits for it, and,
// unless it is a user event, one until it closes.
//
// Invariant: a command that is not ready is in the hands of one thread, or in the list of waiters
// of one open event.
//
// A waiter joins a list and then looks at the event again; a closer closes the event and then
// empties the list. Both exchange the list's head between fences, so at least one sees the other.
// Each thread keeps the commands that it took in a work list of its own, `woken`, so nothing
// recurses. A freed cell keeps its contents until the phase is over, so a thread may still look at
// it.
//
// A *child* is a kernel that another enqueues, and a generation is the children that ran together.
// A *command* is a child, a marker, or a `CAPTURE` of an event's profiling times. Its `owner`, like
// an event's `parent`, is the event that it keeps open. An `Id` is a cell's index, and
// `entry(store, list, i)` is element `i` of a list of those. A `SPARE` cell was reserved and not
// used, and a `WAITS` cell is a piece of a wait list. `plan` describes this phase. `load32`, `or64`
// and the like are relaxed atomics, `fetch_add_aggregated` makes one addition for a warp, and a
// `Watchdog` bounds a spin-wait.
#pragma once

#include "store.h"
#include "watchdog.h"

// A waiter's `next`, for the moment between joining a list and learning what follows it.
#define LINKING 0xffffffffu

INLINE void free_cell(global Store *store, Id id) {
  *entry(store, FREE, fetch_add_aggregated(&store->free_top, 1)) = id;
}

INLINE void drop_hold(global Store *store, Id event) {
  if (fetch_add_aggregated(&event_at(store, event)->holds, -1) == 1)
    free_cell(store, event);
}

INLINE Id next_waiter(global Store *store, Id waiter) {
  for (Watchdog watchdog = {0}; !times_out(&watchdog, store);) {
    Id next = load32(&command_at(store, waiter)->next);
    if (next != LINKING)
      return next;
  }
  return 0;
}

INLINE void take_waiters(global Store *store, global Event *event, Id *woken) {
  fence();
  Id first = exchange32(&event->first_waiter, 0);
  if (!first)
    return;
  fence();
  if (*woken) {
    Id last = first;
    for (Id next; (next = next_waiter(store, last));)
      last = next;
    store32(&command_at(store, last)->next, *woken);
  }
  *woken = first;
}

// Ends one of the things that keep an event open. The last one closes it, and so on upwards.
INLINE void count_down_event(global Store *store, Id id, bool failed, Id *woken) {
  while (id) {
    global Event *event = event_at(store, id);
    if (failed)
      or64(&event->open, EVENT_FAILED);
    if (store->setup.is_profiled)
      store64(&event->completed, nanoseconds());
    if (failed || store->setup.is_profiled)
      fence();
    ulong open = fetch_add_aggregated(&event->open, -1) - 1;
    if (is_open(open))
      return;
    take_waiters(store, event, woken);
    if (event->kind == EVENT)
      drop_hold(store, id);
    failed = open & EVENT_FAILED;
    id = event->parent;
  }
}

INLINE void wait_for(global Store *store, global Event *event, Id waiter, Id *woken) {
  global Id *next = &command_at(store, waiter)->next;
  store32(next, LINKING);
  fence();
  store32(next, exchange32(&event->first_waiter, waiter));
  fence();
  if (!is_open(load64(&event->open)))
    take_waiters(store, event, woken);
}

INLINE Id next_wait(global Store *store, global Command *command) {
  Id id = command->more_waits;
  if (!id)
    return 0;
  global Waits *waits = &cell_at(store, id)->waits;
  Id event = waits->events[--waits->count];
  if (!waits->count) {
    command->more_waits = waits->next;
    free_cell(store, id);
  }
  return event;
}

// Appends a child with `work` work-items or groups to the next generation's list. One atomic gives
// both its index and the prefix sum of the units of work before it. A *unit* is a work-item or a
// group, as the child's `granularity` says. A child with more than `most_units` of those is marked
// `REPEATS`, and each of its units runs several.
INLINE void make_ready(global Store *store, const local Plan *plan, Id id, ulong work) {
  global Command *child = command_at(store, id);
  uint units = MIN(work, plan->most_units);
  ulong before = fetch_add_aggregated(&store->ready[child->granularity], 1ul << UNIT_BITS | units);
  *entry(store, ready_list(plan->generation + 1, child->granularity), before >> UNIT_BITS) = id;
  child->first_unit = before % (1ul << UNIT_BITS);
  child->units = units;
  if (units < work)
    child->flags |= REPEATS;
  if (__sluice_has_groups() && child->granularity == BY_GROUP) {
    uint items = 1;
    for (uint dim = 0; dim < 3; dim++)
      items *= MIN(child->size[dim], child->local_size[dim]);
    max32(&store->group_items, items);
    max32(&store->group_bytes, child->local_bytes);
  }
}

// What is left to do when something ends: a cell to free, and an event that it kept open, to count
// down. Either may be 0.
typedef struct {
  Id cell, event;
  bool failed;
} Ending;

// Takes a command as far as it can go: to an open event, to a ready list, or to its end.
INLINE Ending advance(global Store *store, const local Plan *plan, Id id, Id *woken) {
  global Command *command = command_at(store, id);
  for (; command->wait; command->wait = next_wait(store, command)) {
    global Event *event = event_at(store, command->wait);
    ulong open = load64(&event->open);
    if (is_open(open)) {
      wait_for(store, event, id, woken);
      return (Ending){0};
    }
    if (open & EVENT_FAILED)
      command->flags |= WAIT_FAILED;
    if (command->kind == CAPTURE) {
      fence();
      write_times(event, command->times);
    }
    drop_hold(store, command->wait);
  }

  bool failed = command->flags & WAIT_FAILED;
  if (command->kind == CHILD) {
    ulong work = work_of(command);
    if (work && !failed) {
      make_ready(store, plan, id, work);
      return (Ending){0};
    }
    add64(&store->dropped, 1);
    if (failed)
      store32(&store->has_cancelled, true);
  }
  return (Ending){id, command->owner, failed};
}

INLINE Ending end_child(global Store *store, const local Plan *plan, Id id) {
  global Command *child = command_at(store, id);
  if (store->setup.is_profiled && child->flags & HAS_EVENT) {
    store64(&event_at(store, child->owner)->started, plan->started);
    store64(&event_at(store, child->owner)->ended, plan->ended);
  }
  return (Ending){id, child->owner};
}

// Acts on what kernels did to an event.
INLINE Ending review_event(global Store *store, Id id) {
  global Event *event = event_at(store, id);
  event->is_listed = false;
  bool closes = event->user_status != UNSET && is_open(load64(&event->open));
  if ((int)event->references <= 0) {
    event->handle = 0;
    drop_hold(store, id);
  }
  return (Ending){0, closes ? id : 0, event->user_status == SET_FAILED};
}

// There are four lists to go through: the children that ran by work-item, those that ran by group,
// the new cells, and the older events that kernels changed. A quarter of each block takes each.
#define TEAM_THREADS (BLOCK_THREADS / 4)

INLINE void resolve(global Store *store, const local Plan *plan) {
  uint team = thread_index() / TEAM_THREADS;
  bool has_run = team <= BY_GROUP, is_new = team == BY_GROUP + 1;
  List list = has_run ? ready_list(plan->generation, team) : is_new ? NEW : TOUCHED;
  uint length = has_run  ? plan->batches[team].children
                : is_new ? plan->new_cells
                         : plan->touched_events;

  uint first = block_index() * TEAM_THREADS + thread_index() % TEAM_THREADS;
  for (uint index = first; index < length; index += plan->blocks * TEAM_THREADS) {
    Id id = *entry(store, list, index), command = 0, woken = 0;
    Kind kind = cell_at(store, id)->kind;
    Ending ending = {0};
    if (has_run)
      ending = end_child(store, plan, id);
    else if (kind == EVENT || kind == USER_EVENT)
      ending = review_event(store, id);
    else if (kind == SPARE)
      ending.cell = id;
    else if (kind != WAITS)
      command = id;

    for (;;) {
      if (command)
        ending = advance(store, plan, command, &woken);
      count_down_event(store, ending.event, ending.failed, &woken);
      if (ending.cell)
        free_cell(store, ending.cell);
      if (!woken)
        break;
      command = woken;
      woken = next_waiter(store, command);
    }
  }
}
