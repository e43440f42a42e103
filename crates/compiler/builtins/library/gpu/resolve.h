// The resolving phase of the dispatcher, the persistent kernel that runs a launch's child kernels.
// It follows a *generation* of children that made or kept open any event, or left any child to be
// listed. It completes events, and finds what is ready. This is one step of a parallel topological
// sort, by dependency counting.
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
// `entry(runtime, list, i)` is element `i` of a list of those. A `SPARE` cell was reserved and not
// used, and a `WAITS` cell is a piece of a wait list. `plan` describes this phase, and the `_COUNT`
// macros update the counts from which the next is planned. `load32`, `or64` and the like are
// relaxed atomics, `fetch_add_aggregated` makes one addition for a warp, and a `Watchdog` bounds a
// spin-wait.
#pragma once

#include "pool.h"
#include "ready.h"
#include "watchdog.h"

// A waiter's `next`, for the moment between joining a list and learning what follows it.
#define LINKING 0xffffffffu

INLINE void free_cell(Runtime runtime, Id id) {
  put_back(runtime, FETCH_COUNT(runtime, freed, 1), id);
}

INLINE void drop_hold(Runtime runtime, Id event) {
  if (fetch_add_aggregated(&event_at(runtime, event)->holds, -1) == 1)
    free_cell(runtime, event);
}

INLINE Id next_waiter(Runtime runtime, Id waiter) {
  for (Watchdog watchdog = {0}; !times_out(&watchdog, runtime.store);) {
    Id next = load32(&command_at(runtime, waiter)->next);
    if (next != LINKING)
      return next;
  }
  return 0;
}

INLINE void take_waiters(Runtime runtime, global Event *event, Id *woken) {
  phase_fence(runtime);
  Id first = exchange32(&event->first_waiter, 0);
  if (!first)
    return;
  phase_fence(runtime);
  if (*woken) {
    Id last = first;
    for (Id next; (next = next_waiter(runtime, last));)
      last = next;
    store32(&command_at(runtime, last)->next, *woken);
  }
  *woken = first;
}

// Turns a join that has closed into the continuation that its cell holds. Only its own work-item
// could refer to it, and that has released it.
INLINE void continue_from_join(Runtime runtime, Id id, bool failed, Id *woken) {
  // What other threads wrote to the event must not land in the command.
  phase_fence(runtime);
  Id owner = event_at(runtime, id)->parent;
  uint kernel_index = event_at(runtime, id)->continuation;
  *command_at(runtime, id) =
      (Command){.kind = CHILD,
                .work_dim = 1,
                .flags = TAKES_CELLS | CONTINUES | (failed ? WAIT_FAILED : 0),
                .owner = owner,
                .next = *woken,
                .kernel_index = kernel_index,
                .local_size = {1, 1, 1},
                .size = {1, 1, 1}};
  *woken = id;
}

// Ends one of the things that keep an event open. The last one closes it, and so on upwards.
INLINE void count_down_event(Runtime runtime, Id id, bool failed, Id *woken) {
  while (id) {
    global Event *event = event_at(runtime, id);
    if (failed)
      or64(&event->open, EVENT_FAILED);
    if (runtime.block->is_profiled)
      store64(&event->completed, nanoseconds());
    if (failed || runtime.block->is_profiled)
      phase_fence(runtime);
    ulong open = fetch_add_aggregated(&event->open, -1) - 1;
    if (is_open(open))
      return;
    failed = open & EVENT_FAILED;
    if (__sluice_has_waits() && event->kind == JOIN && event->continuation) {
      continue_from_join(runtime, id, failed, woken);
      return;
    }
    take_waiters(runtime, event, woken);
    if (event->kind != USER_EVENT)
      drop_hold(runtime, id);
    id = event->parent;
  }
}

INLINE void wait_for(Runtime runtime, global Event *event, Id waiter, Id *woken) {
  global Id *next = &command_at(runtime, waiter)->next;
  store32(next, LINKING);
  phase_fence(runtime);
  store32(next, exchange32(&event->first_waiter, waiter));
  phase_fence(runtime);
  if (!is_open(load64(&event->open)))
    take_waiters(runtime, event, woken);
}

INLINE Id next_wait(Runtime runtime, global Command *command) {
  Id id = command->more_waits;
  if (!id)
    return 0;
  global Waits *waits = &cell_at(runtime, id)->waits;
  Id event = waits->events[--waits->count];
  if (!waits->count) {
    command->more_waits = waits->next;
    free_cell(runtime, id);
  }
  return event;
}

// Appends a child with `work` work-items or groups to the next generation's list, after those that
// kernels have listed. A *unit* is a work-item or a group, as the child's `granularity` says. A
// child with more of those than its share is marked `REPEATS`, and each of its units runs several.
INLINE void make_ready(Runtime runtime, Id id, ulong work) {
  const local Plan *plan = &runtime.block->plan;
  global Command *child = command_at(runtime, id);
  uint share = share_of_units(UNIT_BITS - 2, plan->pool.used), units = MIN(work, share);
  ulong listed = plan->ready.totals[is_by_group(child)];
  list_ready(runtime, child, id, units,
             listed + count_ready(runtime, child, units, false).totals_before);
  if (units < work)
    child->flags |= REPEATS;
}

// What is left to do when something ends: a cell to free, and an event that it kept open, to count
// down. Either may be 0.
typedef struct {
  Id cell, event;
  bool failed;
} Ending;

// Takes a command as far as it can go: to an open event, to a ready list, or to its end.
INLINE Ending advance(Runtime runtime, Id id, Id *woken) {
  global Command *command = command_at(runtime, id);
  for (; command->wait; command->wait = next_wait(runtime, command)) {
    global Event *event = event_at(runtime, command->wait);
    ulong open = load64(&event->open);
    if (is_open(open)) {
      wait_for(runtime, event, id, woken);
      return (Ending){0};
    }
    if (open & EVENT_FAILED)
      command->flags |= WAIT_FAILED;
    if (command->kind == CAPTURE) {
      phase_fence(runtime);
      write_times(event, command->times);
    }
    drop_hold(runtime, command->wait);
  }

  bool failed = command->flags & WAIT_FAILED;
  if (command->kind == CHILD) {
    if (has_wait_flag(command, YIELDS)) {
      command->flags &= ~YIELDS;
      store32(&command->next, exchange32(&runtime.store->yielded[id % YIELDED_STACKS], id));
      SET_FLAG(runtime, has_yielded);
      return (Ending){0};
    }
    ulong work = work_of(command);
    if (work && (!failed || has_wait_flag(command, CONTINUES))) {
      make_ready(runtime, id, work);
      return (Ending){0};
    }
    UPDATE_COUNT(runtime, add32, dropped, 1);
    if (failed)
      SET_FLAG(runtime, has_cancelled);
  }
  return (Ending){id, command->owner, failed};
}

// The child's cell was freed as it ran.
INLINE Ending end_child(Runtime runtime, Id id) {
  const local Plan *plan = &runtime.block->plan;
  global Command *child = command_at(runtime, id);
  if (runtime.block->is_profiled && child->flags & HAS_EVENT) {
    Id own = has_wait_flag(child, GATED) ? event_at(runtime, child->owner)->parent : child->owner;
    store64(&event_at(runtime, own)->started, plan->started);
    store64(&event_at(runtime, own)->ended, plan->ended);
  }
  return (Ending){0, child->owner};
}

// Acts on what kernels did to an event.
INLINE Ending review_event(Runtime runtime, Id id) {
  global Event *event = event_at(runtime, id);
  event->is_listed = false;
  bool closes = event->user_status != UNSET && is_open(load64(&event->open));
  if ((int)event->references <= 0) {
    event->handle = 0;
    drop_hold(runtime, id);
  }
  bool failed = event->user_status == SET_FAILED;
  if (__sluice_has_waits() && event->kind == JOIN) {
    // A join may stay open, and be looked at again. Or another thread may close and overwrite it.
    event->user_status = UNSET;
    phase_fence(runtime);
  }
  return (Ending){0, closes ? id : 0, failed};
}

// Leaves a child on the backlog, the stack of what was put off, until its parent's last part has
// run.
INLINE void hold_back(Runtime runtime, Id id) {
  command_at(runtime, id)->flags &= ~HELD;
  *entry(runtime, BACKLOG, runtime.block->plan.backlog.length + FETCH_COUNT(runtime, held, 1)) = id;
}

// There are four lists to go through: the children that ran by work-item, those that ran by group,
// the new cells, and the older cells. Those are the events that kernels changed, and then the
// children that are no longer held. A quarter of each block takes each list. In a *turn* those are
// empty, and the last quarter takes the stacks of the continuations that have yielded.
#define TEAM_THREADS (BLOCK_THREADS / 4)

INLINE void resolve(Runtime runtime) {
  const local Plan *plan = &runtime.block->plan;
  uint in_block = fresh_thread_index(), team = in_block / TEAM_THREADS;
  bool has_run = team <= BY_GROUP, is_new = team == BY_GROUP + 1;
  uint length = is_new ? plan->new_cells : plan->touched_events + plan->released;
  if (has_run)
    length = plan->has_owners ? plan->batches[team].children : 0;
  bool is_turn = __sluice_has_waits() && plan->is_turn;
  if (is_turn)
    length = has_run || is_new ? 0 : YIELDED_STACKS;

  // Unlike cells in one warp wait for memory in turn, so a short list is dealt out to the warps.
  uint thread = in_block % TEAM_THREADS;
  if (length <= WARP)
    thread = thread % WARP * (TEAM_THREADS / WARP) + thread / WARP;
  uint first = block_index() * TEAM_THREADS + thread;
  for (uint index = first; index < length; index += plan->blocks * TEAM_THREADS) {
    Id id, command = 0, woken = 0;
    if (is_turn)
      id = exchange32(&runtime.store->yielded[index], 0);
    else if (has_run)
      id = child_of(runtime, &plan->batches[team], index);
    else if (is_new || index < plan->touched_events)
      id = *entry(runtime, is_new ? NEW : TOUCHED, index);
    else
      id = *entry(runtime, BACKLOG, plan->released_start + index - plan->touched_events);
    if (!id)
      continue;

    Kind kind = cell_at(runtime, id)->kind;
    Ending ending = {0};
    if (is_turn)
      woken = id;
    else if (has_run)
      ending = end_child(runtime, id);
    else if (is_event(kind))
      ending = review_event(runtime, id);
    else if (kind == SPARE)
      ending.cell = id;
    else if (kind == CHILD && command_at(runtime, id)->flags & HELD)
      hold_back(runtime, id);
    else if (kind != WAITS && kind != STASH)
      command = id;

    for (;;) {
      if (command)
        ending = advance(runtime, command, &woken);
      count_down_event(runtime, ending.event, ending.failed, &woken);
      if (ending.cell)
        free_cell(runtime, ending.cell);
      if (!woken)
        break;
      command = woken;
      woken = next_waiter(runtime, command);
    }
  }
}
