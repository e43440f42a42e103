// The layout of the *store*: the device memory in which one launch keeps its child kernels (those
// that kernels enqueue) and device events. It is a header, and then *cells*, which are fixed-size
// records, and *lists*, which are arrays of cells' indices.
//
// So that the store can grow as one range of addresses, cells and lists are interleaved in
// *chunks*. A chunk has a warp's worth of entries of every list, and then as many cells. So a
// warp's accesses to neighbouring entries are coalesced.
//
// The *parent* is the kernel that the host launched, and the *dispatcher* is the persistent kernel
// that runs its descendants, in rounds called *generations*.
//
// Invariant: a cell that is in use at any time in a generation is not taken again before the next.
// So whatever a kernel finds in a cell stays there until its generation has ended, except that one
// user event may replace another that nothing refers to.
#pragma once

#include "state.h"

#define CHUNK_CELLS SLUICE_GPU_CHUNK_CELLS
// The size of one entry of every list.
#define LIST_BYTES (LIST_COUNT * (uint)sizeof(Id))
_Static_assert(LIST_BYTES + sizeof(Cell) == SLUICE_GPU_CELL_BYTES, "");

// Atomics evict a line from the caches, so they are kept apart from what is only read.
#define OWN_LINE __attribute__((aligned(128)))

// A phase's counts are written in it, read after it, and cleared during the next but one.
#define COUNT_SETS 3
#define YIELDED_STACKS 128u

typedef struct {
  // What the host has set for the launch, such as the size and the number of the cells.
  SluiceGpuSetup setup;
  // The parent's generation. Generations are numbered on from launch to launch.
  uint first_generation;

  // `refused` counts calls of `enqueue_kernel`, `outcome` is 0 until the launch fails, and
  // `is_growing` is a lock on asking the host for more cells.
  OWN_LINE ulong refused;
  uint outcome, is_growing;
  // As in the mailbox.
  uint ignored_refusal;
  // How many of the launch's children were continuations of suspended work-items.
  OWN_LINE ulong continuations;
  // Stacks of the continuations that have yielded. There are many, so that many threads empty them.
  OWN_LINE Id yielded[YIELDED_STACKS];

  // For the parent, which has the first, and for phases that several blocks share.
  struct OWN_LINE {
    Counts counts;
  } count_sets[COUNT_SETS];

  // Between the dispatcher's blocks. `grid.h` explains them.
  OWN_LINE uint arrivals;
  OWN_LINE uint broadcast;
  OWN_LINE uint heartbeat;
  uint departures;
  OWN_LINE Plan plan;
} Store;
_Static_assert(sizeof(Store) <= SLUICE_GPU_PARENT_OFFSET, "");

// How a thread reaches the launch's state. It is passed by value, and `is_dispatcher` is a constant
// once all is inlined, so a parent that is a kernel of its own has no code that reads `block`.
typedef struct {
  global Store *store;
  local Block *block;
  uint cell_bytes;
  bool is_dispatcher;
  // Whether block 0 does this phase alone, so that the phase's counts are in its shared memory.
  bool is_alone;
} Runtime;

// A field of the plan, which is 0 before the dispatcher has started.
#define PLANNED(runtime, field) ((runtime).is_dispatcher ? (runtime).block->plan.field : 0)
// A field of the setup, from the block's copy if there is one.
#define SETUP(runtime, field)                                                                      \
  ((runtime).is_dispatcher ? (runtime).block->field : (runtime).store->setup.field)

INLINE uint generation_of(Runtime runtime) {
  return runtime.is_dispatcher ? runtime.block->plan.generation : runtime.store->first_generation;
}

INLINE global char *chunk_of(Runtime runtime, uint index) {
  global char *chunks = (global char *)runtime.store + SLUICE_GPU_STORE_HEADER_BYTES;
  return chunks + (ulong)(index - index % CHUNK_CELLS) * runtime.cell_bytes;
}

INLINE global Cell *cell_at(Runtime runtime, Id id) {
  uint offset = CHUNK_CELLS * LIST_BYTES + id % CHUNK_CELLS * (runtime.cell_bytes - LIST_BYTES);
  return (global Cell *)(chunk_of(runtime, id) + offset);
}

INLINE global Command *command_at(Runtime runtime, Id id) { return &cell_at(runtime, id)->command; }

INLINE global Event *event_at(Runtime runtime, Id id) { return &cell_at(runtime, id)->event; }

INLINE global Id *entry(Runtime runtime, List list, uint index) {
  return (global Id *)chunk_of(runtime, index) + (list * CHUNK_CELLS + index % CHUNK_CELLS);
}

// The cell of a batch's child with this index.
INLINE Id child_of(Runtime runtime, const local Batch *batch, uint index) {
  return *entry(runtime, batch->list, batch->start + index);
}

// The parent's range and arguments, which the host gives if the dispatcher is to run it.
INLINE global SluiceGpuParent *parent_of(global Store *store) {
  return (global SluiceGpuParent *)((global char *)store + SLUICE_GPU_PARENT_OFFSET);
}

// Records why the whole launch has failed.
INLINE void fail(global Store *store, uint outcome) { max32(&store->outcome, outcome); }
