// Bounds a wait for settling, so that a bug in the runtime ends the launch and not the GPU.
//
// It counts polls and not time, which also passes while the GPU is stopped or runs other programs.
// One thread may have every cell to settle, so the bound grows with their number.
#pragma once

#include "store.h"

typedef struct {
  uint polls, checks;
} Patience;

#define POLLS_PER_CHECK 1024
// Some tens of seconds.
#define LEAST_CHECKS 65536

INLINE bool is_time_to_check(Patience *patience) {
  return ++patience->polls % POLLS_PER_CHECK == 0;
}

INLINE bool has_run_out(Patience *patience, global Store *store) {
  if (++patience->checks > LEAST_CHECKS + load32(&store->used_cells))
    fail(store, SLUICE_GPU_STALLED);
  return load32(&store->outcome) == SLUICE_GPU_STALLED;
}

INLINE bool gives_up(Patience *patience, global Store *store) {
  return is_time_to_check(patience) && has_run_out(patience, store);
}
