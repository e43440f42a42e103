// Finds which child kernel (one that another has enqueued) a piece of work belongs to, by
// interpolation search.
//
// A `Batch` is children that run together, and their *units* of work, which are work-items or
// work-groups, are numbered straight through. Each child's record holds its first unit's number.
#pragma once

#include "store.h"

// After this many guesses, the search falls back on bisection.
#define GUESSES 4

// A child's index in its batch, and its cell.
typedef struct {
  uint index;
  Id id;
} Found;

// The child that has this unit. Children of like sizes are found at the first or second guess.
INLINE Found find_child(Runtime runtime, const local Batch *batch, ulong unit) {
  if (batch->children == 1)
    return (Found){0, batch->first_child};
  float density = quotient(batch->children, batch->units);
  int low = 0, high = batch->children - 1;
  int probe = ((float)(unit - batch->first_unit) + 0.5f) * density;
  for (uint tries = 1;; tries++) {
    probe = MAX(low, MIN(probe, high));
    Id id = child_of(runtime, batch, probe);
    const global Command *child = command_at(runtime, id);
    long past_start = unit - child->first_unit;
    long past_end = past_start - child->units;
    if (low >= high || (past_start >= 0 && past_end < 0))
      return (Found){probe, id};
    if (past_start < 0)
      high = probe - 1;
    else
      low = probe + 1;
    if (tries >= GUESSES)
      probe = (low + high) / 2;
    else if (past_start < 0)
      probe = high + (int)((float)past_start * density);
    else
      probe = low + (int)((float)past_end * density);
  }
}
