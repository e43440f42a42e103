// Makes the device events of a launch on a GPU, and turns their handles back into *cells*, the
// fixed-size records that hold them.
//
// Child kernels (those that kernels enqueue) run in rounds called *generations*, between which the
// *dispatcher*, a persistent kernel, frees the cells of the events that are no longer needed. A
// handle is a generational index: the generation that made the event, a version, and its cell.
//
// A work-item that makes and releases user events in a loop cannot wait for the dispatcher. So it
// keeps their cells in a ring, and looks there for one to reuse, as the clock algorithm does for
// pages. Only those events have a version that is not 0.
//
// `item` is the runtime's state for the calling work-item, and an `Id` is a cell's index. A *hold*
// is a reference to an event's cell. `load32` and the like are relaxed atomics.
#pragma once

#include "cells.h"

#define ID_BITS 28
#define LAST_VERSION 15u
_Static_assert(SLUICE_GPU_MAX_CELLS >> ID_BITS == 0, "");

INLINE Id cell_of(ulong handle) { return handle % (1u << ID_BITS); }
INLINE uint version_of(ulong handle) { return (uint)handle >> ID_BITS; }

INLINE global Event *event_of(Runtime runtime, ulong handle) {
  return event_at(runtime, cell_of(handle));
}

INLINE bool is_live(Item *item, ulong handle) {
  Runtime runtime = item->runtime;
  if (handle == item->newest_event)
    return handle != 0;
  uint generation = generation_of(runtime), age = generation - (uint)(handle >> 32);
  Id id = cell_of(handle);
  if (!id || age > generation - runtime.store->first_generation)
    return false;
  if (id >= SETUP(runtime, cells) && id >= load32(&runtime.store->setup.cells))
    return false;
  global Event *event = event_at(runtime, id);
  ulong own_handle = load64(&event->handle);
  int references = load32(&event->references);
  return is_event(event->kind) && own_handle == handle && references > 0;
}

INLINE ulong place_event(Item *item, Id id, uint version, Kind kind, Id parent) {
  ulong handle = (ulong)generation_of(item->runtime) << 32 | version << ID_BITS | id;
  *event_at(item->runtime, id) = (Event){.kind = kind,
                                         .parent = parent,
                                         .handle = handle,
                                         .open = 1,
                                         .holds = kind == EVENT ? 2 : 1,
                                         .references = 1,
                                         .is_listed = true};
  return item->newest_event = handle;
}

INLINE ulong new_event(Item *item, Kind kind, Id parent) {
  return place_event(item, take_cell(item), 0, kind, parent);
}

// Whether nothing refers to a user event. The one hold that is left is for its references.
INLINE bool is_unused(global Event *event) {
  return (int)load_acquire(&event->references) <= 0 && load64(&event->holds) == 1;
}

// Makes a user event in the item's ring. The dispatcher sees only the last event in each cell.
INLINE ulong reusable_user_event(Item *item) {
  Runtime runtime = item->runtime;
  Id first = 0, second = 0;
  if (item->ring) {
    first = cell_at(runtime, item->ring)->reusable.next;
    // Only the dispatcher drops a command's hold, so such an event leaves the ring.
    if (first != item->ring && load64(&event_at(runtime, first)->holds) > 1)
      first = cell_at(runtime, item->ring)->reusable.next = cell_at(runtime, first)->reusable.next;
    second = cell_at(runtime, first)->reusable.next;
    Id unused = is_unused(event_at(runtime, first))    ? first
                : is_unused(event_at(runtime, second)) ? second
                                                       : 0;
    if (unused) {
      uint version = version_of(event_at(runtime, unused)->handle) % LAST_VERSION + 1;
      return place_event(item, item->ring = unused, version, USER_EVENT, 0);
    }
  }
  // A new cell goes between the two, so that they do not make the ring grow again on its next lap.
  Id id = item->ring = take_cell(item);
  cell_at(runtime, id)->reusable.next = first ? second : id;
  if (first)
    cell_at(runtime, first)->reusable.next = id;
  return place_event(item, id, 1, USER_EVENT, 0);
}

INLINE Id hold(Item *item, ulong handle) {
  add64(&event_of(item->runtime, handle)->holds, 1);
  return cell_of(handle);
}

// Has the dispatcher look at an event again, by listing it as `TOUCHED`. It looks at all the events
// of this generation anyway.
INLINE void touch(Item *item, ulong handle) {
  Runtime runtime = item->runtime;
  bool is_new = handle >> 32 == generation_of(runtime);
  if (!is_new && !exchange32(&event_of(runtime, handle)->is_listed, true))
    *entry(runtime, TOUCHED, FETCH_COUNT(runtime, touched_events, 1)) = cell_of(handle);
}
