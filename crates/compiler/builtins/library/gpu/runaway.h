// Tells a *runaway*, a recursion without end, from a tree of child kernels (those that kernels
// enqueue) that would fit the cap on their memory if one thread ran it depth first.
//
// One thread holds only the records of one *path* from the root. A GPU runs many paths at once, so
// its store may pass the cap. What it adds beyond that is shared out among the work-items that
// added it, which estimates what one path needs. The launch fails if that alone is more than the
// cap.
//
// A *cell* is the fixed-size record of a child or an event, and a *generation* is the children that
// run together.
#pragma once

#include "store.h"

// The `Plan::path_cells` of a launch that must stop.
#define RUNAWAY 0xffffffffu

INLINE bool is_runaway(const local Plan *plan) { return plan->path_cells == RUNAWAY; }

// Follows a generation after which the store has passed the cap. Before it, `used` cells had ever
// been used. Its kernels put `listed` children on the ready lists.
INLINE void check_growth(Runtime runtime, uint used, uint listed) {
  local Plan *plan = &runtime.block->plan;
  uint growth = plan->pool.used - MAX(used, runtime.block->cap_cells - 1);
  uint most = runtime.store->setup.path_cells;
  // A parent that is a launch of its own has no count of work-items in the plan.
  uint share = plan->items > 0 ? quotient(growth, plan->items) : 0;
  // A wide runaway adds a cell or so to its paths in each generation, and following that to the end
  // of a large cap would take minutes. So a level counts for at least this much.
  uint level = DIVIDE_UP(most, SLUICE_GPU_LEVELS_PAST_CAP);
  plan->path_cells += MIN(growth, MAX(share, level));
  if (plan->path_cells > most || listed > runtime.block->most_listed)
    plan->path_cells = RUNAWAY;
}
