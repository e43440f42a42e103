// What the runtime keeps for one work-item, and what it asks of the compiler.
//
// The back end turns the primitive `__sluice_NAME(...)` into `__sluice_item_NAME(item, ...)`, and
// `__sluice_NAME_0()` into `__sluice_item_NAME(item, 0)`. All is inlined, so an `Item` becomes
// the few registers that its kernel uses.
#pragma once

#include "store.h"

typedef struct {
  global Store *store;
  // The event that this kernel's children keep open.
  Id owner;
  // The tickets for cells that it has drawn and not used, and how many it has used.
  uint next_ticket, end_ticket, used_tickets;
  // The last event that it made, until it releases it. This one needs no looking up.
  ulong newest_event;

  // The rest is for a child's work-item, except that a parent with barriers has `threads`.
  global Cell *child;
  // The global id, less the offset.
  ulong position[3];
  local char *local_memory;
  // Its group's barrier, how many threads meet there, and how many of those have no work-item.
  uint barrier_number, threads, idle_threads;
} Item;
_Static_assert(sizeof(Item) <= SLUICE_GPU_ITEM_BYTES, "");

// Runs the item function of the block with this index.
void __sluice_run_block(uint kernel_index, Item *item);
// That block's `SLUICE_GPU_TRAIT_` bits.
__attribute__((const)) uint __sluice_block_traits(uint kernel_index);
// Returns from the item function.
__attribute__((noreturn)) void __sluice_leave_item(void);

// Ticket `n` of a generation stands for its `n`th free cell, or else for one not used before.
INLINE Id redeem_ticket(Item *item) {
  global Store *store = item->store;
  uint ticket = item->next_ticket++, free_cells = store->free_cells;
  Id id = ticket < free_cells ? *entry(store, FREE, free_cells - 1 - ticket)
                              : store->used_cells + 1 + (ticket - free_cells);
  *entry(store, NEW, ticket) = id;
  return id;
}

INLINE void return_tickets(Item *item) {
#pragma nounroll
  while (item->next_ticket != item->end_ticket)
    cell_at(item->store, redeem_ticket(item))->kind = SPARE;
}
