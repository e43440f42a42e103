// A pipe is a lock-free ring buffer for many producers and consumers, built on fetch-and-add. Its
// two *ends*, the writers' and the readers', work alike. Each counts the packets that it has asked
// for, reserved, committed, and *published*, which is made available to the other end.
//
// Invariant: an end reserves only places that the other end has published.
//
// A request adds itself to `asked`, and takes that back if it went too far. Only a request that
// fits takes a place, so a refusal leaves no gap. Commits come in any order, and one that finds no
// reservation still uncommitted publishes them all.
//
// `asked` may be too high because of a larger request that is about to be refused. So a request
// fails only if it does not fit beside those reserved, and otherwise asks again. Compare-and-swap
// would be simpler, but takes quadratic time when many thousands of work-items ask at once.
//
// From the included headers: `HELPER` marks an inlined private function.
#pragma once

#include "overloads.h"
#include "sluice_abi.h"

// A pipe's header, which has its sizes and each end's four counters. The packets follow it.
typedef global SluicePipe *Pipe;
typedef enum { END_read, END_write } End;

// A `reserve_id_t` has the place of its first packet in its low 32 bits, and the number of its
// packets in the rest.
#define RESERVATION(id) __builtin_astype(id, ulong)
#define RESERVE_ID(reservation) __builtin_astype(reservation, reserve_id_t)
#define REFUSED RESERVATION(CLK_NULL_RESERVE_ID)

#define COUNTER(field) ((volatile atomic_ulong *)&(field))
#define LOAD(field) atomic_load_explicit(COUNTER(field), memory_order_acquire)

HELPER global SluicePipeEnd *counts(Pipe ring, End end) {
  return end == END_write ? &ring->writers : &ring->readers;
}

// How far `end` may reserve.
HELPER ulong limit(Pipe ring, End end) {
  return end == END_write ? LOAD(ring->readers.published) + ring->capacity
                          : LOAD(ring->writers.published);
}

// How many packets `end` could reserve.
HELPER uint available(Pipe ring, End end) {
  ulong reserved = LOAD(counts(ring, end)->reserved);
  return min(limit(ring, end) - reserved, (ulong)ring->capacity);
}

// The work-item that this one waits for may run in lockstep with it. So every request is reserved
// or taken back within one iteration of the loop, and not on the way out of it.
HELPER ulong reserve(Pipe ring, End end, uint count, uint packet_bytes) {
  global SluicePipeEnd *own = counts(ring, end);
  if (packet_bytes > ring->packet_bytes)
    return REFUSED;
  for (;;) {
    ulong most = limit(ring, end);
    // Looking first keeps those that poll from ever holding `asked` too high.
    if (atomic_load_explicit(COUNTER(own->asked), memory_order_relaxed) + count <= most) {
      ulong size = count;
      bool fits =
          atomic_fetch_add_explicit(COUNTER(own->asked), size, memory_order_relaxed) + size <= most;
      // These places may have been published for a later request that overtook this one.
      // Acquire-release order on `reserved` then lets this request see what the later one saw.
      ulong first =
          atomic_fetch_add_explicit(COUNTER(own->reserved), fits ? size : 0, memory_order_acq_rel);
      if (fits)
        return size << 32 | first % ring->capacity;
      atomic_fetch_sub_explicit(COUNTER(own->asked), size, memory_order_relaxed);
    }
    if (available(ring, end) < count)
      return REFUSED;
  }
}

HELPER uint packets_in(ulong reservation) { return reservation == REFUSED ? 0 : reservation >> 32; }

// Commits a reservation. This has no branch, so a caller that retries in a loop commits within that
// loop, and not after it has waited there for the other work-items of its vector or warp.
HELPER void commit(Pipe ring, End end, ulong reservation) {
  global SluicePipeEnd *own = counts(ring, end);
  ulong count = packets_in(reservation);
  ulong committed =
      atomic_fetch_add_explicit(COUNTER(own->committed), count, memory_order_acq_rel) + count;
  bool is_last = committed == atomic_load_explicit(COUNTER(own->reserved), memory_order_relaxed);
  atomic_fetch_max_explicit(COUNTER(own->published), is_last ? committed : 0, memory_order_release);
}
