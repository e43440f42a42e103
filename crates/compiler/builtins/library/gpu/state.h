// The state of the *dispatcher*, the persistent kernel that runs a launch's child kernels (those
// that kernels enqueue) in bulk-synchronous *phases*. `docs/internals/gpu-children.md` has an
// overview.
//
// During a phase, threads add to its `Counts`, and only read the `Plan`. Between phases, one thread
// folds the counts into the plan. Each of the dispatcher's CUDA blocks has the plan in its shared
// memory, so planning reads nothing from device memory but the counts, and not even those if one
// block works alone.
//
// Children and events are kept in *cells*, which are fixed-size records. A `List` is an array of
// cells' indices. A child's *unit* of work is a work-item or a work-group.
#pragma once

#include "records.h"

// No list is longer than the number of cells, so all have room for that many entries.
typedef enum {
  // Two lists that together are a queue of the cells that can be reused.
  FREE,
  // The cells that were taken in this generation, or 0 for a child that was ready at once.
  NEW = FREE + 2,
  // Older events that were set or released in this generation, and older cells that are now spare.
  TOUCHED,
  // Children that can run. Each granularity has one list that is being filled, and one being run.
  READY,
  // A stack of the children that were put off, to save memory.
  BACKLOG = READY + 4,
  // Three lists for the words of each `Frame` below the top one.
  FRAMES,
  LIST_COUNT = FRAMES + 3
} List;

// A ready list's count of children, and in the low `UNIT_BITS` its count of units, share a word, so
// that one atomic gives a child its place in both.
#ifndef UNIT_BITS
#define UNIT_BITS 36
#endif
_Static_assert(SLUICE_GPU_MAX_CELLS >> (64 - UNIT_BITS) == 0, "");

INLINE uint children_in(ulong totals) { return totals >> UNIT_BITS; }
INLINE ulong units_in(ulong totals) { return totals % (1ul << UNIT_BITS); }

// A summary of the children that have become ready.
typedef struct __attribute__((aligned(16))) {
  // For each granularity, the counts of children and of units.
  ulong totals[2];
  // The most work-items, and the most local memory, in any of their groups.
  uint group_items, group_bytes;
  // For each granularity, the first child. That spares a lone child a load from its list.
  Id first_child[2];
} Ready;

// What the threads have done in one phase.
typedef struct __attribute__((aligned(16))) {
  Ready ready;
  // While kernels run: each *ticket* reserves one cell. `touched_events` is the length of
  // `TOUCHED`.
  uint tickets, touched_events;
  // These are 0 or 1. A child that ran keeps an event open; a work-item was refused a cell; a child
  // that became ready `TAKES_CELLS`; a child waited for an event that failed.
  uint has_owners, has_failed, takes_cells, has_cancelled;
  // The units of the children that were too wide to be made ready without this count.
  ulong wide_units;
  // The children that were accepted and not made ready.
  uint unresolved;
  // While resolving: the cells that were freed, the children that ended without running, and those
  // that were marked `HELD`.
  uint freed, dropped, held;
  // How long block 0 took, if the plan asks.
  uint cycles;
  // Whether a continuation has yielded, while resolving.
  uint has_yielded;
} Counts;

// The cells that are not in use: a queue of freed ones, and then all after the first `used`. The
// queue is made of the two `FREE` lists. Cells leave from the front list, and join the back one.
typedef struct __attribute__((aligned(16))) {
  uint front_list, front_start, front_cells, back_cells, used;
  // The cell at the front, or 0 if that must be looked up.
  Id first;
} Pool;

// Children of one granularity that run in one generation, and how they are spread over threads.
typedef struct __attribute__((aligned(16))) {
  // The units to run are numbered from `first_unit`.
  ulong first_unit, units;
  uint children;
  // By item: how many lanes of each warp are used. By group: how many threads a group is lent.
  uint width;
  // Child `i` is entry `start + i` of `list`.
  Id first_child;
  uint list, start;
} Batch;

// The children of one batch that were put off together, as a part of `BACKLOG`.
typedef struct {
  // Its entries start at `base`, with the next child to run last.
  uint base, children;
  // How many of that child's units have run.
  uint done;
  // The most cells that its work-items took on average in a generation, as one more than the
  // base-2 logarithm. It is 0 until some have run.
  uint fan_out_bits;
} Frame;

// The children that were put off.
typedef struct {
  // The length of `BACKLOG`, and how many frames are saved in `FRAMES`.
  uint length, saved_frames;
  Frame top;
  // The most work-items, and the most local memory, in any group that has been put off.
  uint group_items, group_bytes;
  // Whether the generation came from here, and whether it is a part of one child, but not the last.
  uint is_running, is_unfinished;
  // Whether the bottom frame is the kernel that the host launched.
  uint has_parent;
} Backlog;

// Whether a generation that keeps repeating is faster in block 0 alone.
typedef struct {
  // How many blocks it has otherwise, or 0 if there is nothing to find out.
  uint blocks;
  // How often it has repeated with those, and how many clock cycles it then took.
  uint repeats, cycles;
  // How many cycles block 0 may yet lose before it gives up.
  int credit;
} Trial;

// `RUN` runs a generation, `RESOLVE` acts on its events, and `DEFER` copies the ready children to
// the backlog. `RESUME` is no phase of work: block 0 is yet to choose what to run from the backlog.
typedef enum { RUN, RESOLVE, DEFER, RESUME, DONE } Phase;

// The next phase, and all that the dispatcher remembers of earlier ones.
typedef struct __attribute__((aligned(16))) {
  // The first `blocks` of the CUDA blocks have work. Sometimes only one warp has.
  uint phase, blocks, is_one_warp, generation;
  Batch batches[2];
  // What the batches were made from, if a repeat of that can use this plan again.
  Ready running;
  Trial trial;
  // The children that are ready for the next generation, and which pair of `READY` lists has them.
  Ready ready;
  uint ready_pair, takes_cells;
  Pool pool;
  // Running: how many groups a block runs at once, and the local memory of each.
  uint slots, slot_bytes;
  // Resolving: the lengths of `NEW` and `TOUCHED`, whether to go through the children that ran, and
  // the entries of `BACKLOG` that are no longer `HELD`.
  uint new_cells, touched_events, has_owners, released_start, released;
  // How many work-items the last generation had, and how many cells they took.
  float items, cells_taken;
  // The children that have been accepted and have not ended, the most there were, and all so far.
  uint pending, peak;
  ulong total;
  uint has_cancelled;
  // An estimate of how many of the cells past the cap a single path of the tree has needed.
  uint path_cells;
  // 0 if no continuation has yielded. Otherwise one more than the generations that have run since,
  // or since the last that came from the backlog.
  uint yield_age;
  // Resolving: whether this phase is the turn of those continuations, and does nothing else.
  uint is_turn;
  // When the generation ran, if events need times.
  ulong started, ended;
  Backlog backlog;
} Plan;

// Whether block 0 does the phase with no other. Its counts are then in its shared memory.
INLINE bool is_alone(const local Plan *plan) { return plan->blocks == 1; }

INLINE List ready_list(uint pair, Granularity granularity) {
  return READY + pair * 2 + granularity;
}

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

// The most groups that a block runs at once. Each has a barrier, and barrier 0 is the block's.
#define MOST_SLOTS 15u

// The start of a block's shared memory. The rest is for its groups.
typedef struct {
  Plan plan;
  Counts counts;
  // Copies of what the host has set, which are faster to read.
  ulong default_queue;
  uint cells, cap_cells, least_budget, most_listed, is_profiled;
  // How many barriers across the GPU the block has passed, which of the store's sets of counts is
  // in use, and the number of the last plan that block 0 has broadcast.
  uint meetings, counts_index, broadcasts;
  // The clock at the start of a generation that is timed.
  uint started_at;
  // The barrier state of each group and each sub-group that the block runs at once.
  GroupSync group_syncs[MOST_SLOTS];
  WarpSync warps[BLOCK_THREADS / WARP];
  char local_memory[] __attribute__((aligned(SLUICE_MEMORY_ALIGN)));
} Block;
_Static_assert(sizeof(Block) + SLUICE_GPU_MAX_LOCAL_BYTES <= SLUICE_GPU_DISPATCHER_LOCAL_BYTES, "");
