// The free *cells*, which are the fixed-size records in which a launch keeps its child kernels and
// events.
//
// They are a queue made of two arrays, and then all the cells that were never used. While kernels
// run, a work-item that needs a cell draws a *ticket* from an atomic counter, and ticket `n` stands
// for the `n`th free cell. Meanwhile the cells of the children that run are written past the end of
// the back array, where no ticket reaches. Between phases, `settle` brings the counts up to date.
// So freeing a child's cell takes neither an atomic nor a phase of its own.
#pragma once

#include "store.h"

// How many free cells have been used before.
INLINE uint reusable_cells(Runtime runtime) {
  return PLANNED(runtime, pool.front_cells) + PLANNED(runtime, pool.back_cells);
}

// How many more cells fit under the cap on memory, which the launch may have passed.
INLINE uint room_of(Runtime runtime) {
  int room = SETUP(runtime, cap_cells) - 1 - PLANNED(runtime, pool.used) + reusable_cells(runtime);
  return MAX(room, 0);
}

INLINE Id cell_for_ticket(Runtime runtime, uint ticket) {
  uint reusable = reusable_cells(runtime);
  if (ticket >= reusable)
    return PLANNED(runtime, pool.used) + 1 + (ticket - reusable);
  const local Pool *pool = &runtime.block->plan.pool;
  if (ticket == 0 && pool->first)
    return pool->first;
  bool is_back = ticket >= pool->front_cells;
  uint index = is_back ? ticket - pool->front_cells : pool->front_start + ticket;
  return *entry(runtime, FREE + (pool->front_list ^ is_back), index);
}

// Frees a cell, which is the `index`th that this phase frees. It keeps its contents until the next
// generation of children starts.
INLINE void put_back(Runtime runtime, uint index, Id id) {
  const local Pool *pool = &runtime.block->plan.pool;
  *entry(runtime, FREE + (pool->front_list ^ 1), pool->back_cells + index) = id;
}

// Follows a generation that drew so many tickets and freed so many cells. Once the front array is
// used up, what is left of the back one takes its place.
INLINE void settle(local Pool *pool, uint tickets, uint freed) {
  Pool old = *pool;
  if (tickets < old.front_cells) {
    *pool = (Pool){old.front_list, old.front_start + tickets, old.front_cells - tickets,
                   old.back_cells + freed, old.used};
    return;
  }
  uint from_back = MIN(tickets - old.front_cells, old.back_cells);
  *pool = (Pool){old.front_list ^ 1, from_back, old.back_cells + freed - from_back, 0,
                 old.used + (tickets - old.front_cells - from_back)};
}
