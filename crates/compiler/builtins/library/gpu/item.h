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
// one time. An `Id` is a cell's index. `entry(runtime, list, i)` is element `i` of a list of cells,
// and `NEW` has those that were taken in this generation.
#pragma once

#include "pool.h"

typedef struct {
  Runtime runtime;
  // What `get_default_queue` returns, or 0.
  ulong default_queue;
  // The event that cannot complete until this kernel's children have.
  Id owner;
  // The tickets for cells that it has drawn and not used, and how many it has used.
  uint next_ticket, end_ticket, used_tickets;
  // The last event that it made, until it releases it. This one needs no looking up.
  ulong newest_event;
  // Its place in the ring of the user events that it may reuse, or 0 if it has none.
  Id ring;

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

// Runs one work-item of the OpenCL C block, or of the kernel that enqueues, with this index.
void __sluice_run_block(uint kernel_index, Item *item);
// That block's `SLUICE_GPU_TRAIT_` bits: the size of its `local` variables, whether it has
// barriers, whether it enqueues, and whether its local size must divide its global size.
__attribute__((const)) uint __sluice_block_traits(uint kernel_index);
// Ends the work-item, by returning from its kernel's code.
__attribute__((noreturn)) void __sluice_leave_item(void);

INLINE uint own_lane_bit(void) { return 1u << thread_index() % WARP; }

// Turns the item's next ticket into the cell that it stands for.
INLINE Id redeem_ticket(Item *item) {
  uint ticket = item->next_ticket++;
  return *entry(item->runtime, NEW, ticket) = cell_for_ticket(item->runtime, ticket);
}

// Marks the cells that were reserved and not used, so that they are freed after the generation.
INLINE void return_tickets(Item *item) {
#pragma nounroll
  while (item->next_ticket != item->end_ticket)
    cell_at(item->runtime, redeem_ticket(item))->kind = SPARE;
}
