// The state that the GPU's runtime for child kernels keeps for one work-item, and the runtime's
// interface with the compiler.
//
// A kernel enqueues, and asks for its ids, by calling *primitives*, which are placeholder
// functions. The back end turns the primitive `__sluice_NAME(...)` into `__sluice_item_NAME(item,
// ...)`, and `__sluice_NAME_0()` into `__sluice_item_NAME(item, 0)`. All is inlined, so an `Item`
// becomes the few registers that its kernel uses.
//
// Children and events are kept in *cells*, the fixed-size records of the launch's *store* of device
// memory. A *ticket* is a number from an atomic counter that reserves one cell. Children run in
// *generations*, and the counter starts again for each.
//
// A *child* is a kernel that another enqueues, and a generation is the children that are ready at
// one time. An `Id` is a cell's index. `entry(store, list, i)` is element `i` of a list of cells:
// `FREE` has those that can be reused, and `NEW` those that were taken in this generation.
#pragma once

#include "store.h"

// What the threads of a group tell each other at its barriers.
typedef struct {
  // For even and for odd rounds of the barrier, the last at which a work-item was still running.
  uint busy_rounds[2];
  // A work-item was ended by a failed launch, so the others must not go on without it.
  uint is_aborted;
} GroupSync;
_Static_assert(sizeof(GroupSync) <= SLUICE_GPU_GROUP_SYNC_BYTES, "");

// What the lanes of a child's sub-group tell each other, with a bit for each.
typedef struct {
  // Those that are waiting for the others before a sub-group function.
  uint arrived;
  // Those that have left their work-item in a failed launch, and so will never arrive.
  uint departed;
} WarpSync;

typedef struct {
  global Store *store;
  // The event that cannot complete until this kernel's children have.
  Id owner;
  // The tickets for cells that it has drawn and not used, and how many it has used.
  uint next_ticket, end_ticket, used_tickets;
  // The last event that it made, until it releases it. This one needs no looking up.
  ulong newest_event;

  // Whether it runs together with the rest of its group, and the state of the group's barrier.
  bool has_group_sync;
  volatile local GroupSync *group_sync;

  // The rest is for a child's work-item.
  global Cell *child;
  // The global id, less the offset.
  ulong position[3];
  local char *local_memory;
  volatile local WarpSync *warp;
  // Its group's barrier, how many threads meet there, and how often they have in this generation.
  uint barrier_number, threads, round;
} Item;
_Static_assert(sizeof(Item) <= SLUICE_GPU_ITEM_BYTES, "");

// Runs one work-item of the OpenCL C block with this index.
void __sluice_run_block(uint kernel_index, Item *item);
// That block's `SLUICE_GPU_TRAIT_` bits: the size of its `local` variables, whether it has
// barriers, and whether its local size must divide its global size.
__attribute__((const)) uint __sluice_block_traits(uint kernel_index);
// Ends the work-item, by returning from its kernel's code.
__attribute__((noreturn)) void __sluice_leave_item(void);

INLINE uint own_lane_bit(void) { return 1u << thread_index() % WARP; }

// Ticket `n` of a generation stands for its `n`th free cell, or else for one not used before.
INLINE Id redeem_ticket(Item *item) {
  global Store *store = item->store;
  uint ticket = item->next_ticket++, free_cells = store->free_cells;
  Id id = ticket < free_cells ? *entry(store, FREE, free_cells - 1 - ticket)
                              : store->used_cells + 1 + (ticket - free_cells);
  *entry(store, NEW, ticket) = id;
  return id;
}

// Marks the cells that were reserved and not used, so that they are freed after the generation.
INLINE void return_tickets(Item *item) {
#pragma nounroll
  while (item->next_ticket != item->end_ticket)
    cell_at(item->store, redeem_ticket(item))->kind = SPARE;
}
