// The layout of the *store*: the device memory in which one launch keeps its child kernels (those
// that kernels enqueue) and device events. It is a header and then a pool of *cells*, which are
// fixed-size records.
//
// Children run breadth first, in bulk-synchronous steps. The parent, which the host launched, is
// *generation* 0. After each generation the *dispatcher*, a persistent kernel, *resolves*
// dependencies: it ends the children that ran, completes events, and lists the children that are
// ready. Those are the next generation. The ready children of one granularity are a *batch*.
// `docs/internals/gpu-children.md` has an overview.
//
// Invariant: cells are taken only while kernels run, and freed only while the dispatcher resolves
// what they did. The two phases never overlap. So every list is a plain array with one counter, and
// whatever a kernel finds in a cell stays there until its generation has ended.
#pragma once

#include "sluice_abi.h"

#include "hardware.h"

#define WARP 32u
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (DIVIDE_UP(a, b) * (b))

// A cell's index. 0 is none.
typedef uint Id;

// What a cell holds. `SPARE` was reserved and not used, `CAPTURE` is a call of
// `capture_event_profiling_info`, and `WAITS` is a piece of a wait list.
typedef enum { SPARE, CHILD, MARKER, CAPTURE, EVENT, USER_EVENT, WAITS } Kind;

// A child's *unit* of work. It is a work-group if the group must run together, for its barriers or
// local memory, and otherwise a work-item.
typedef enum { BY_ITEM, BY_GROUP } Granularity;

// Whether any of the program's blocks has barriers or uses local memory. The compiler defines it.
// Code for groups takes registers even where it does not run, so a program with no such block is
// compiled without it.
__attribute__((const)) uint __sluice_has_groups(void);

enum {
  // A command's owner is its own event, and not an ancestor's.
  HAS_EVENT = 1,
  // An event that the command waited for has failed.
  WAIT_FAILED = 2,
  // A child has more items or groups than units, so each unit runs several.
  REPEATS = 4,
};

// A child, a marker or a request for an event's times.
typedef struct {
  uchar kind, granularity, work_dim, flags;
  // The event that stays open until this command has ended.
  Id owner;
  ushort local_size[3], local_bytes;
  ulong size[3];
  union {
    ulong offset[3];
    global ulong *times;
  };
  union {
    // Until it is ready: the next command in the same list, and the rest of its wait list.
    struct {
      Id next, more_waits;
    };
    // Once it is ready: how many units the children before it in its batch have.
    ulong first_unit;
  };
  union {
    // The one event that it waits for now.
    Id wait;
    uint units;
  };
  uint kernel_index;
} Command;

#define EVENT_FAILED (1ul << 63)

typedef enum { UNSET, SET_COMPLETE, SET_FAILED } UserStatus;

// A device event, which is a countdown latch. It is *open* until its count reaches zero, and then
// *closes*: it is complete, or has failed.
typedef struct {
  uchar kind;
  // The event that stays open until this one has closed.
  Id parent;
  // What kernels call it, or 0 once they have released it.
  ulong handle;
  // How many commands and events keep it open, and `EVENT_FAILED`.
  ulong open;
  // The reference count of its cell: one for the handle, one for each command that waits for it,
  // and one while a command's event is open.
  ulong holds;
  // The count that kernels retain and release. It is signed, so one release too many is harmless.
  uint references;
  // Whether it is in the list `NEW` or `TOUCHED`.
  uint is_listed;
  Id first_waiter;
  uint user_status;
  ulong started, ended, completed;
} Event;

#define WAITS_IN_CELL 17

// A piece of a wait list.
typedef struct {
  uchar kind;
  Id next;
  uint count;
  Id events[WAITS_IN_CELL];
} Waits;

// No list is longer than the number of cells, so cell `i` also holds entry `i` of every list, and
// the store grows as one range of addresses.
typedef enum {
  FREE,
  // The cells that were taken in this generation.
  NEW,
  // Older events that were set or released in this generation.
  TOUCHED,
  // Children that can run: one list for each granularity, for even and for odd generations.
  READY,
  LIST_COUNT = READY + 4
} List;

typedef struct __attribute__((aligned(16))) {
  Id entries[LIST_COUNT + 1];
  union {
    uchar kind;
    Command command;
    Event event;
    Waits waits;
  };
  ulong arguments[];
} Cell;
_Static_assert(sizeof(Cell) == SLUICE_GPU_CELL_BYTES, "");

// The ready children of one granularity, and how they are distributed over a block's threads.
typedef struct {
  ulong units;
  uint children;
  // By item: how many lanes of each warp are used. By group: how many threads a group is lent.
  uint width;
} Batch;

// The most groups that a block runs at once. Each has a barrier, and barrier 0 is the block's.
#define MOST_SLOTS 15u

typedef enum { RUN, RESOLVE, DONE } Phase;

// The next phase, in which the first `blocks` of the dispatcher's CUDA blocks take part.
typedef struct {
  uint phase, blocks, generation;
  Batch batches[2];
  // Running: how many groups a block runs at once, and the local memory of each.
  uint slots, slot_bytes;
  // Resolving: the lengths of the lists `NEW` and `TOUCHED`, and the most units for a child.
  uint new_cells, touched_events, most_units;
  // When the generation ran, if events need times.
  ulong started, ended;
} Plan;

// A batch's count of children, and in the low `UNIT_BITS` its count of units, share a word, so that
// one atomic gives a child its place in both.
#ifndef UNIT_BITS
#define UNIT_BITS 36
#endif
_Static_assert(SLUICE_GPU_MAX_CELLS >> (64 - UNIT_BITS) == 0, "");

// Atomics evict a line from the caches, so they are kept apart from what is only read.
#define OWN_LINE __attribute__((aligned(128)))

typedef struct {
  // What the host has set for the launch, such as the size and the number of the cells.
  SluiceGpuSetup setup;

  // These change only between phases. Generations are numbered on from launch to launch.
  uint generation, first_generation;
  uint free_cells, used_cells;
  ulong ended, peak;

  // Counted while kernels run. Each *ticket* reserves one cell. `accepted` and `refused` count
  // children, `outcome` is 0 until the launch fails, and `is_growing` is a lock on asking the host
  // for more cells.
  OWN_LINE ulong tickets;
  ulong touched_events, accepted, refused;
  uint outcome, is_growing;

  // Counted while resolving: the length of `FREE`, each batch's totals, the children that ended
  // without running, the largest ready group's needs, and whether a child waited for a failed
  // event.
  OWN_LINE ulong free_top;
  ulong ready[2], dropped;
  uint group_items, group_bytes, has_cancelled;

  // Between the dispatcher's blocks: block 0 announces a plan in `broadcast`, and the others count
  // themselves in `arrivals` when they have carried it out.
  OWN_LINE ulong broadcast;
  OWN_LINE uint arrivals;
  // Twice the generation, plus the phase. It shows the waiting blocks that block 0 makes progress.
  uint heartbeat;
  OWN_LINE Plan plan;
} Store;
_Static_assert(sizeof(Store) <= SLUICE_GPU_STORE_HEADER_BYTES, "");

INLINE global Cell *cell_at(global Store *store, Id id) {
  global char *cells = (global char *)store + SLUICE_GPU_STORE_HEADER_BYTES;
  return (global Cell *)(cells + (ulong)id * store->setup.cell_bytes);
}

INLINE global Command *command_at(global Store *store, Id id) {
  return &cell_at(store, id)->command;
}

INLINE global Event *event_at(global Store *store, Id id) { return &cell_at(store, id)->event; }

INLINE global Id *entry(global Store *store, List list, uint index) {
  return &cell_at(store, index)->entries[list];
}

INLINE List ready_list(uint generation, Granularity granularity) {
  return READY + generation % 2 * 2 + granularity;
}

INLINE bool is_open(ulong open) { return (open & ~EVENT_FAILED) != 0; }

// Ends the whole launch, once the present phase is over.
INLINE void fail(global Store *store, uint outcome) { max32(&store->outcome, outcome); }

// How many work-items or groups a child has, as its granularity says.
INLINE ulong work_of(const global Command *child) {
  if (!__sluice_has_groups() || child->granularity == BY_ITEM)
    return child->size[0] * child->size[1] * child->size[2];
  ulong groups = 1;
#pragma nounroll
  for (uint dim = 0; dim < child->work_dim; dim++)
    groups *= DIVIDE_UP(child->size[dim], child->local_size[dim]);
  return groups;
}

// Writes what `capture_event_profiling_info` gives. The clock is coarse, and no command that ran is
// given a time of 0.
INLINE void write_times(global Event *event, global ulong *times) {
  ulong started = load64(&event->started);
  ulong ended = MAX(load64(&event->ended), started + 1);
  ulong completed = MAX(load64(&event->completed), ended);
  times[0] = started ? ended - started : 0;
  times[1] = started ? completed - started : 0;
}
