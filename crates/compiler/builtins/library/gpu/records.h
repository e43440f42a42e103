// The records in which a GPU keeps the child kernels (those that kernels enqueue) and the device
// events of one launch. All have one size, so that any can take the place of another. Such a place
// is a *cell*.
//
// The *dispatcher*, a persistent kernel, runs children in rounds called *generations*. The ready
// children of one generation and one granularity are a *batch*.
#pragma once

#include "sluice_abi.h"

#include "hardware.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (DIVIDE_UP(a, b) * (b))

// A cell's index. 0 is none.
typedef uint Id;

// What a cell holds. `SPARE` was reserved and not used, `CAPTURE` is a call of
// `capture_event_profiling_info`, and `WAITS` is a piece of a wait list. `waits.h` has the rest.
typedef enum { SPARE, CHILD, MARKER, CAPTURE, EVENT, USER_EVENT, WAITS, JOIN, STASH } Kind;

// A child's *unit* of work. It is a work-group if the group must run together, for its barriers or
// local memory, and otherwise a work-item.
typedef enum { BY_ITEM, BY_GROUP } Granularity;

// Whether any code in the dispatcher has barriers or uses local memory. The compiler defines it.
// Code for groups takes registers even where it does not run, so it is left out if none does.
__attribute__((const)) uint __sluice_has_groups(void);
// Likewise, whether any code there suspends its work-items.
__attribute__((const)) uint __sluice_has_waits(void);

enum {
  // A command's owner is its own event, and not an ancestor's.
  HAS_EVENT = 1,
  // An event that the command waited for has failed.
  WAIT_FAILED = 2,
  // A child has more items or groups than units, so each unit runs several.
  REPEATS = 4,
  // A child's code enqueues or makes events, so running it may take more cells.
  TAKES_CELLS = 8,
  // A child must wait for the kernel that enqueued it, which has parts that are yet to run.
  HELD = 16,
  // A child is a continuation, which goes on with work-items that were suspended.
  CONTINUES = 32,
  // A continuation lets the other ready children go first.
  YIELDS = 64,
  // A child's owner is its kernel's gate, whose parent stands for the owner that it would have had.
  GATED = 128,
};

// A child, a marker or a request for an event's times. What it takes to find and start a work-item
// is in the first 32 bytes, which the memory system fetches together.
typedef struct {
  uchar kind, granularity, work_dim, flags;
  // The event that stays open until this command has ended.
  Id owner;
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
  ushort local_size[3], local_bytes;
  ulong size[3];
  union {
    ulong offset[3];
    global ulong *times;
  };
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
  // Whether it is in a list of events that the dispatcher is to look at.
  uint is_listed;
  Id first_waiter;
  uint user_status;
  union {
    ulong started;
    // For a `JOIN`: the index of the continuation that its cell turns into, or 0.
    uint continuation;
  };
  ulong ended, completed;
} Event;

// A user event whose cell the work-item that made it may use again, and the next in their ring.
typedef struct {
  Event event;
  Id next;
} Reusable;

#define WAITS_IN_CELL 17

// A piece of a wait list.
typedef struct {
  uchar kind;
  Id next;
  uint count;
  Id events[WAITS_IN_CELL];
} Waits;

// A piece of a stash. Its words fill the rest of the cell.
typedef struct {
  uchar kind;
  Id next;
} Stash;

typedef struct __attribute__((aligned(16))) {
  union {
    uchar kind;
    Command command;
    Event event;
    Reusable reusable;
    Waits waits;
    Stash stash;
  };
  // A child's captured values.
  ulong arguments[];
} Cell;

INLINE bool is_open(ulong open) { return (open & ~EVENT_FAILED) != 0; }

INLINE bool is_by_group(const Command *child) {
  return __sluice_has_groups() && child->granularity == BY_GROUP;
}

INLINE bool is_event(Kind kind) {
  return kind == EVENT || kind == USER_EVENT || (__sluice_has_waits() && kind == JOIN);
}

// Whether a command has one of the flags that only programs which wait have.
INLINE bool has_wait_flag(const Command *command, uint flag) {
  return __sluice_has_waits() && command->flags & flag;
}

#define DEFAULT_GROUP_ITEMS 256u

// The record of a kernel over `range`. `traits` are its `SLUICE_GPU_TRAIT_` bits, and `local_bytes`
// is all the local memory of one group.
INLINE Command describe_child(uint kernel_index, uint traits, const SluiceRange *range,
                              uint local_bytes) {
  bool needs_group = local_bytes || traits & SLUICE_GPU_TRAIT_BARRIERS;
  Command child = {.kind = CHILD,
                   .granularity = __sluice_has_groups() && needs_group ? BY_GROUP : BY_ITEM,
                   .work_dim = range->work_dim,
                   .flags = traits & SLUICE_GPU_TRAIT_ENQUEUES ? TAKES_CELLS : 0,
                   .kernel_index = kernel_index,
                   .local_bytes = local_bytes};
  if (__sluice_has_waits() && traits & SLUICE_GPU_TRAIT_GATED)
    child.flags |= GATED;
  uint room = DEFAULT_GROUP_ITEMS;
#pragma unroll
  for (uint dim = 0; dim < 3; dim++) {
    ulong size = range->global_size[dim];
    uint items = range->local_size[dim];
    if (!range->local_size[0]) {
      items = MAX(MIN(size, room), 1);
      while (traits & SLUICE_GPU_TRAIT_UNIFORM && size % items)
        items--;
      room /= items;
    }
    child.size[dim] = size;
    child.offset[dim] = range->global_offset[dim];
    child.local_size[dim] = items;
  }
  return child;
}

// How many work-items or groups a child has, as its granularity says.
INLINE ulong work_of(const Command *child) {
  if (!is_by_group(child))
    return child->size[0] * child->size[1] * child->size[2];
  ulong groups = 1;
#pragma unroll
  for (uint dim = 0; dim < 3; dim++)
    if (dim < child->work_dim)
      groups *= DIVIDE_UP(child->size[dim], child->local_size[dim]);
  return groups;
}

// How many work-items the largest of a child's groups has.
INLINE uint group_items_of(const Command *child) {
  uint items = 1;
#pragma unroll
  for (uint dim = 0; dim < 3; dim++)
    items *= MIN(child->size[dim], child->local_size[dim]);
  return items;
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
