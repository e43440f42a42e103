// Allocates *cells*, the fixed-size records in which a launch keeps its child kernels and events,
// from its *store* of device memory.
//
// A work-item draws *tickets* from an atomic counter, and each stands for one free cell. If that
// cell is not mapped yet, the work-item asks the host for more through a *mailbox* in pinned
// memory, and spins until the answer comes.
//
// A *child kernel* is one that another enqueues, `item` is the runtime's state for the calling
// work-item, and an `Id` is a cell's index. `fail` records in `store->outcome` why the whole launch
// has failed. `load32`, `max32` and the like are relaxed atomics.
#pragma once

#include "item.h"
#include "ready.h"

// A work-item draws its first tickets one at a time.
#define SINGLE_TICKETS SLUICE_GPU_LISTED_BY_ITEM
#define MOST_TICKETS 32u

// The host process may be stopped for any length of time, so this wait has no limit. That process
// answers every request while it runs, and refuses them all as it exits. If it is killed, the CUDA
// driver ends the kernel.
INLINE void ask_host(global Store *store, uint cells) {
  global SluiceGpuMailbox *mailbox = (global SluiceGpuMailbox *)store->setup.mailbox;
  store_to_host(&mailbox->wanted, cells);
  for (;; back_off()) {
    uint granted = load_from_host(&mailbox->granted);
    if (granted >= cells) {
      max32(&store->setup.cells, granted);
      return;
    }
    if (load_from_host(&mailbox->denied) >= cells) {
      fail(store, SLUICE_GPU_NO_MEMORY);
      return;
    }
  }
}

// Returns whether the store now has this many cells. If not, the launch has failed. One thread at
// a time talks to the host, and the rest wait for its answer.
static __attribute__((noinline, cold)) bool grow(global Store *store, ulong cells) {
  if (cells > store->setup.cell_limit)
    fail(store, SLUICE_GPU_AT_CAP);
  while (load32(&store->setup.cells) < cells) {
    if (load32(&store->outcome))
      return false;
    if (load32(&store->is_growing) || exchange32(&store->is_growing, 1)) {
      back_off();
      continue;
    }
    ask_host(store, cells);
    fence();
    store32(&store->is_growing, 0);
  }
  fence();
  return true;
}

// Ends a work-item that can have no cell, once the launch has failed.
INLINE void refuse(Item *item) {
  add64(&item->runtime.store->refused, 1);
  SET_FLAG(item->runtime, has_failed);
  // Whoever finds this work-item gone must also find that the launch has failed. `is_aborted` tells
  // the rest of its group at their next barrier, and `__sluice_leave_item` does not return.
  fence();
  if (item->has_group_sync)
    item->group_sync->is_aborted = true;
  __sluice_leave_item();
}

// Maps the first `cells` cells and list entries. If they cannot be had, the launch fails and this
// ends the work-item.
INLINE void require_cells(Item *item, ulong cells) {
  Runtime runtime = item->runtime;
  if (__builtin_expect(cells <= SETUP(runtime, cells), true))
    return;
  if (!grow(runtime.store, cells))
    refuse(item);
  if (runtime.is_dispatcher)
    max32_shared(&runtime.block->cells, load32(&runtime.store->setup.cells));
}

// How many cells must be mapped for the tickets below `end`.
INLINE ulong cells_for_tickets(Runtime runtime, ulong end) {
  return PLANNED(runtime, pool.used) + 1 - reusable_cells(runtime) + end;
}

// Drawing takes a trip to memory, so an item that keeps enqueuing draws several tickets at once:
// few enough that most get used, and only one when the limit is in sight.
INLINE void draw_tickets(Item *item) {
  Runtime runtime = item->runtime;
  uint count = MIN(item->used_tickets / SINGLE_TICKETS + 1, MOST_TICKETS);
  ulong cells = cells_for_tickets(runtime, item->end_ticket);
  if (__builtin_expect(cells > SETUP(runtime, cap_cells) / 2, false)) {
    // No order of running the tree could fit what this one work-item makes.
    if (item->used_tickets >= runtime.store->setup.path_cells) {
      fail(runtime.store, SLUICE_GPU_AT_CAP);
      refuse(item);
    }
    if (cells > runtime.store->setup.cell_limit / 2)
      count = 1;
  }
  ulong end = (ulong)FETCH_COUNT(runtime, tickets, count) + count;
  require_cells(item, cells_for_tickets(runtime, end));
  item->next_ticket = end - count;
  item->end_ticket = end;
}

// Allocates a cell, which the dispatcher will look at after this generation.
INLINE Id take_cell(Item *item) {
  if (item->next_ticket == item->end_ticket)
    draw_tickets(item);
  item->used_tickets++;
  return redeem_ticket(item);
}

// Whether the item's next cell would cost it a trip to memory. It can then list a child as ready in
// the same trip. Later children are left to the dispatcher, which lists them in parallel.
INLINE bool draws_singly(const Item *item) { return item->used_tickets < SINGLE_TICKETS; }

// Allocates a cell for a child that waits for nothing, and lists it as ready.
INLINE Id take_ready_cell(Item *item, Command *child, uint units) {
  Runtime runtime = item->runtime;
  Place place = count_ready(runtime, child, units, true);
  // Two work-items may come in one order for their tickets, and in the other for their entries.
  uint index = children_in(place.totals_before);
  if (MAX(place.ticket, index) >= reusable_cells(runtime))
    require_cells(item, MAX(cells_for_tickets(runtime, place.ticket + 1ul), index + 1));
  item->used_tickets++;
  Id id = cell_for_ticket(runtime, place.ticket);
  *entry(runtime, NEW, place.ticket) = 0;
  list_ready(runtime, child, id, units, place.totals_before);
  return id;
}
