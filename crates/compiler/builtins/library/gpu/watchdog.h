// A watchdog for spin-waits in the dispatcher, the persistent kernel that runs a launch's child
// kernels. It bounds every wait but those for children's own code, so that a bug in the
// runtime ends the launch and does not hang the GPU.
//
// It counts polls and not time, which also passes while the GPU is stopped or runs other programs.
// One thread may have to go through every record of a child or an event, so the bound grows with
// the number of those that there is room for.
//
// A *child kernel* is one that another enqueues. The *store* is the launch's state in device
// memory, and `fail` records there an outcome that ends the whole launch. `load32` is a relaxed
// atomic load.
#pragma once

#include "store.h"

typedef struct {
  uint polls, checks;
} Watchdog;

#define POLLS_PER_CHECK 1024
// Some tens of seconds.
#define LEAST_CHECKS 65536

INLINE bool is_time_to_check(Watchdog *watchdog) {
  return ++watchdog->polls % POLLS_PER_CHECK == 0;
}

INLINE bool has_expired(Watchdog *watchdog, global Store *store) {
  if (++watchdog->checks > LEAST_CHECKS + load32(&store->setup.cells))
    fail(store, SLUICE_GPU_STALLED);
  return load32(&store->outcome) == SLUICE_GPU_STALLED;
}

INLINE bool times_out(Watchdog *watchdog, global Store *store) {
  return is_time_to_check(watchdog) && has_expired(watchdog, store);
}
