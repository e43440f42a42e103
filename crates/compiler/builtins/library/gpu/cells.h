// Allocates *cells*, the fixed-size records in which a launch keeps its child kernels and events,
// from its *store* of device memory.
//
// It is a bump allocator on one atomic counter. A work-item draws *tickets* from that, and ticket
// `n` stands for the `n`th free cell, or past those for one never used. If that cell is not mapped
// yet, the work-item asks the host for more through a *mailbox* in pinned memory, and spins until
// the answer comes.
//
// A *child kernel* is one that another enqueues, `item` is the runtime's state for the calling
// work-item, and an `Id` is a cell's index. `fail` records in `store->outcome` why the whole launch
// has failed. `load32`, `max32` and the like are relaxed atomics, and `fetch_add_aggregated` makes
// one addition for a warp.
#pragma once

#include "item.h"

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

// Drawing takes a trip to memory, so an item that keeps enqueuing draws several tickets at once:
// few enough that most get used, and only one when the limit is in sight.
INLINE void draw_tickets(Item *item) {
  global Store *store = item->store;
  uint count = MIN(item->used_tickets / 8 + 1, MOST_TICKETS);
  if (store->used_cells + item->end_ticket > store->setup.cell_limit / 2)
    count = 1;
  ulong end = fetch_add_aggregated(&store->tickets, count) + count;
  ulong cells = store->used_cells + 1 + end - store->free_cells;
  if (cells > store->setup.cells && !grow(store, cells)) {
    add64(&store->refused, 1);
    // Whoever finds this work-item gone must also find that the launch has failed. `is_aborted`
    // tells the rest of its group at their next barrier, and `__sluice_leave_item` does not return.
    fence();
    if (item->has_group_sync)
      item->group_sync->is_aborted = true;
    __sluice_leave_item();
  }
  item->next_ticket = end - count;
  item->end_ticket = end;
}

// Allocates a cell. `redeem_ticket` turns the item's next ticket into the cell that it stands for.
// If there is no cell to be had, the launch fails and this ends the work-item.
INLINE Id take_cell(Item *item) {
  if (item->next_ticket == item->end_ticket)
    draw_tickets(item);
  item->used_tickets++;
  return redeem_ticket(item);
}
