// Bounds a wait for the runtime or the host, so that a fault ends the launch and not the GPU.
#pragma once

#include "store.h"

typedef struct {
  uint polls;
  ulong since;
} Patience;

#define PATIENCE_NS 20000000000ul

// Whether to look at the clock, which is slow to read.
INLINE bool is_time_to_check(Patience *patience) { return ++patience->polls % 1024 == 0; }

INLINE bool has_run_out(Patience *patience, global Store *store) {
  ulong now = nanoseconds();
  if (!patience->since || now < patience->since)
    patience->since = now;
  if (now - patience->since > PATIENCE_NS)
    fail(store, SLUICE_GPU_STALLED);
  return load32(&store->outcome) == SLUICE_GPU_STALLED;
}

INLINE bool gives_up(Patience *patience, global Store *store) {
  return is_time_to_check(patience) && has_run_out(patience, store);
}
