// The hardware abstraction layer of the GPU's runtime for child kernels (those that kernels
// enqueue): ids, barriers and atomics, in PTX. The tests run the rest of the runtime on a
// simulation of these functions, and define `SLUICE_SIMULATION` to leave them out.
//
// The atomics are relaxed and have the device's scope, so they never read a stale cache line.
#pragma once

#ifndef SLUICE_SIMULATION

#define INLINE static inline __attribute__((always_inline))

#define BLOCK_THREADS SLUICE_GPU_MAX_GROUP_ITEMS

INLINE uint thread_index(void) { return __nvvm_read_ptx_sreg_tid_x(); }
INLINE uint block_index(void) { return __nvvm_read_ptx_sreg_ctaid_x(); }
INLINE uint block_count(void) { return __nvvm_read_ptx_sreg_nctaid_x(); }

INLINE ulong nanoseconds(void) {
  ulong time;
  __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

INLINE void back_off(void) { __asm__ volatile("nanosleep.u32 4000;"); }
INLINE void back_off_briefly(void) { __asm__ volatile("nanosleep.u32 20;"); }
INLINE void fence(void) { __asm__ volatile("fence.acq_rel.gpu;" ::: "memory"); }

// Neither barrier is `.aligned`: the threads of a warp may reach one from different places. That
// rules out `barrier.red`, whose result `ptxas` then puts in the wrong register for some of them.
INLINE void block_barrier(void) { __asm__ volatile("barrier.sync 0;" ::: "memory"); }

INLINE void warp_barrier(uint lanes) { __nvvm_bar_warp_sync(lanes); }

// The lanes of this warp that are running this very instruction together.
INLINE uint converged_lanes(void) { return __nvvm_activemask(); }

// Waits until each of `lanes` is here or its thread has exited, and returns those that are here.
INLINE uint living_lanes(uint lanes) { return __nvvm_vote_ballot_sync(lanes, true) & lanes; }

INLINE void set_bits(volatile local uint *word, uint bits) {
  __asm__ volatile("red.shared.or.b32 [%0], %1;" ::"r"((uint)(size_t)word), "r"(bits) : "memory");
}

INLINE void clear_bits(volatile local uint *word, uint bits) {
  __asm__ volatile("red.shared.and.b32 [%0], %1;" ::"r"((uint)(size_t)word), "r"(~bits) : "memory");
}

// One of the barriers 1 to 15, for `threads` threads in whole warps.
INLINE void named_barrier(uint number, uint threads) {
  __asm__ volatile("barrier.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

#define LOAD(name, type, kind, opcode)                                                             \
  INLINE type name(const global type *place) {                                                     \
    type value;                                                                                    \
    __asm__ volatile(opcode " %0, [%1];" : "=" kind(value) : "l"(place) : "memory");               \
    return value;                                                                                  \
  }
#define WRITE(name, type, kind, opcode)                                                            \
  INLINE void name(global type *place, type value) {                                               \
    __asm__ volatile(opcode " [%0], %1;" ::"l"(place), kind(value) : "memory");                    \
  }
#define UPDATE(name, type, kind, opcode)                                                           \
  INLINE type name(global type *place, type value) {                                               \
    type before;                                                                                   \
    __asm__ volatile(opcode " %0, [%1], %2;"                                                       \
                     : "=" kind(before)                                                            \
                     : "l"(place), kind(value)                                                     \
                     : "memory");                                                                  \
    return before;                                                                                 \
  }

LOAD(load32, uint, "r", "ld.relaxed.gpu.global.u32")
LOAD(load64, ulong, "l", "ld.relaxed.gpu.global.u64")
LOAD(load_from_host, uint, "r", "ld.acquire.sys.global.u32")
WRITE(store32, uint, "r", "st.relaxed.gpu.global.u32")
WRITE(store64, ulong, "l", "st.relaxed.gpu.global.u64")
WRITE(store_to_host, uint, "r", "st.release.sys.global.u32")
WRITE(max32, uint, "r", "red.global.max.u32")
WRITE(add32, uint, "r", "red.global.add.u32")
WRITE(add64, ulong, "l", "red.global.add.u64")
WRITE(or64, ulong, "l", "red.global.or.b64")
UPDATE(exchange32, uint, "r", "atom.global.exch.b32")
UPDATE(fetch_add64, ulong, "l", "atom.global.add.u64")

// The lanes of this warp that are here now, and those of them that make the same addition.
typedef struct {
  uint present, alike;
} Peers;

INLINE Peers peers_adding(global ulong *counter, ulong amount) {
  uint present = __nvvm_activemask();
  uint alike = __nvvm_match_any_sync_i64(present, (long)counter);
  return (Peers){present, alike & __nvvm_match_any_sync_i64(present, amount)};
}

INLINE uint rank_among(Peers peers) {
  return __builtin_popcount(peers.alike & __nvvm_read_ptx_sreg_lanemask_lt());
}

// A warp-aggregated `add64`, for a contended counter. The memory system serves one atomic at a time
// for each address, so one lane adds for its peers.
INLINE void add_aggregated(global ulong *counter, ulong amount) {
  Peers peers = peers_adding(counter, amount);
  if (rank_among(peers) == 0)
    add64(counter, amount * __builtin_popcount(peers.alike));
}

// A warp-aggregated `fetch_add64`.
INLINE ulong fetch_add_aggregated(global ulong *counter, ulong amount) {
  if (__builtin_popcount(__nvvm_activemask()) == 1)
    return fetch_add64(counter, amount);
  Peers peers = peers_adding(counter, amount);
  uint rank = rank_among(peers), leader = __builtin_ctz(peers.alike);
  ulong before = 0;
  if (rank == 0)
    before = fetch_add64(counter, amount * __builtin_popcount(peers.alike));
  uint low = __nvvm_shfl_sync_idx_i32(peers.present, before, leader, 31);
  uint high = __nvvm_shfl_sync_idx_i32(peers.present, before >> 32, leader, 31);
  return ((ulong)high << 32 | low) + amount * rank;
}

#endif
