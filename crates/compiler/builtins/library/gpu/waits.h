// What the GPU's runtime for child kernels does for work-items that wait (`cl_sluice_wait`).
//
// A suspended work-item is a *continuation*: a child whose arguments are its live values. Its
// record is a *cell*, like that of any child or event. An event is *open* until it has ended, and a
// *hold* is a reference to its cell. The *dispatcher* is the persistent kernel that runs children,
// in rounds called *generations*. It runs every kernel that waits.
//
// - A *join* is a user event that is also kept open by one work-item's children. If that work-item
//   waits for it alone, the join's cell holds the live values, and turns into the continuation.
// - A *gate* is the event that stays open while a kernel has work-items, suspended or not. The
//   kernel's children that wait for its end wait for the gate.
// - A *stash* is a chain of cells with a copy of some memory that is too large for one.
#pragma once

#include "events.h"

// The gate of the running kernel, or 0.
INLINE Id own_gate(const Item *item) {
  return item->runtime.is_dispatcher && has_wait_flag(&item->child->command, GATED) ? item->owner
                                                                                    : 0;
}

// Makes a gate, which no kernel has a reference to.
INLINE Id new_gate(Item *item, Id parent) {
  Id id = take_cell(item);
  *event_at(item->runtime, id) =
      (Event){.kind = EVENT, .parent = parent, .open = 1, .holds = 2, .is_listed = true};
  return id;
}

// The event that a new child is to keep open, or 0. A user event becomes a join with its first
// child, and from then on keeps open what the child would have.
INLINE Id owner_for(Item *item, const SluiceChildRequest *request) {
  Runtime runtime = item->runtime;
  Id owner = item->owner;
  if (own_gate(item) && !request->role)
    owner = event_at(runtime, owner)->parent;
  if (!__sluice_has_waits() || !request->join)
    return owner;
  global Event *join = event_of(runtime, request->join);
  if (join->kind == USER_EVENT) {
    join->kind = JOIN;
    join->parent = owner;
    hold(item, request->join);
    if (owner)
      add_aggregated(&event_at(runtime, owner)->open, 1);
  }
  return cell_of(request->join);
}

// Keeps a continuation in the cell of the join that it waits for, if it can. It then inherits the
// join's count in its parent, which would be the wrong event in a kernel with a gate.
INLINE bool continue_in_join(Item *item, const SluiceChildRequest *request) {
  if (!(request->role & SLUICE_SOLE_WAITER) || own_gate(item))
    return false;
  global Cell *cell = cell_at(item->runtime, cell_of(*(const ulong *)request->wait_list));
  if (cell->kind != JOIN)
    return false;
  cell->event.continuation = request->kernel_index;
  __builtin_memcpy(cell->arguments, (const ulong *)request->arguments, request->argument_bytes);
  UPDATE_COUNT(item->runtime, add32, unresolved, 1);
  return true;
}

// The words of one piece of a stash, and how many fit there.
INLINE global ulong *stash_words(global Cell *cell) {
  return (global ulong *)((global char *)cell + sizeof(Stash));
}

INLINE uint stash_capacity(Runtime runtime) {
  return (runtime.cell_bytes - LIST_BYTES - (uint)sizeof(Stash)) / 8;
}

// The last piece is made first, so that each can name the next.
INLINE Id stash(Item *item, const ulong *from, uint words) {
  uint capacity = stash_capacity(item->runtime);
  Id next = 0;
#pragma nounroll
  for (uint piece = DIVIDE_UP(words, capacity); piece-- > 0;) {
    Id id = take_cell(item);
    global Cell *cell = cell_at(item->runtime, id);
    cell->stash = (Stash){STASH, next};
    uint start = piece * capacity;
#pragma nounroll
    for (uint word = start; word < MIN(start + capacity, words); word++)
      stash_words(cell)[word - start] = from[word];
    next = id;
  }
  return next;
}

// The pieces are from an earlier generation, so the dispatcher must be told to free them.
INLINE void unstash(Runtime runtime, Id id, ulong *to, uint words) {
  uint capacity = stash_capacity(runtime);
#pragma nounroll
  for (uint start = 0; start < words; start += capacity) {
    global Cell *cell = cell_at(runtime, id);
#pragma nounroll
    for (uint word = start; word < MIN(start + capacity, words); word++)
      to[word] = stash_words(cell)[word - start];
    cell->kind = SPARE;
    *entry(runtime, TOUCHED, FETCH_COUNT(runtime, touched_events, 1)) = id;
    id = cell->stash.next;
  }
}
