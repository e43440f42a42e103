// The hardware abstraction layer of the GPU's runtime for child kernels (those that kernels
// enqueue): ids, barriers and atomics, in PTX. The tests run the rest of the runtime on a
// simulation of these functions, and define `SLUICE_SIMULATION` to leave them out.
//
// The atomics have the device's scope, so they never read a stale cache line. They are relaxed
// unless their names say otherwise.
#pragma once

#define WARP 32u

#ifndef SLUICE_SIMULATION

#define INLINE static inline __attribute__((always_inline))

#define BLOCK_THREADS SLUICE_GPU_MAX_GROUP_ITEMS

INLINE uint thread_index(void) { return __nvvm_read_ptx_sreg_tid_x(); }
// The same, read where it is called. What is worked out from it cannot be hoisted out of the
// dispatcher's loop, where it would hold registers that the children's code needs.
INLINE uint fresh_thread_index(void) {
  uint index;
  __asm__ volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return index;
}

INLINE uint block_index(void) { return __nvvm_read_ptx_sreg_ctaid_x(); }
INLINE uint block_count(void) { return __nvvm_read_ptx_sreg_nctaid_x(); }

INLINE ulong nanoseconds(void) {
  ulong time;
  __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// This multiprocessor's clock, which wraps.
INLINE uint clock_cycles(void) { return __nvvm_read_ptx_sreg_clock(); }

INLINE void back_off(void) { __asm__ volatile("nanosleep.u32 4000;"); }
INLINE void back_off_briefly(void) { __asm__ volatile("nanosleep.u32 20;"); }
INLINE void fence(void) { __asm__ volatile("fence.acq_rel.gpu;" ::: "memory"); }
INLINE void block_fence(void) { __asm__ volatile("fence.acq_rel.cta;" ::: "memory"); }

// An approximate division, which is two instructions. Every multiprocessor gives the same result.
INLINE float quotient(float dividend, float divisor) {
  return dividend * __nvvm_rcp_approx_ftz_f(divisor);
}

// The same address, which a whole warp must give. `ptxas` works out the address of shared memory
// afresh for most uses, from a special register that is slow to read. It keeps this in a register.
INLINE local void *kept_in_register(local void *address) {
  return (local void *)(size_t)(uint)__nvvm_shfl_sync_idx_i32(~0u, (size_t)address, 0, 31);
}

// Neither barrier is `.aligned`: the threads of a warp may reach one from different places. That
// rules out `barrier.red`, whose result `ptxas` then puts in the wrong register for some of them.
INLINE void block_barrier(void) { __asm__ volatile("barrier.sync 0;" ::: "memory"); }

INLINE void warp_barrier(uint lanes) { __nvvm_bar_warp_sync(lanes); }

// The lanes of this warp that are running this very instruction together.
INLINE uint converged_lanes(void) { return __nvvm_activemask(); }

// Waits until each of `lanes` is here or its thread has exited, and returns those that are here.
INLINE uint living_lanes(uint lanes) { return __nvvm_vote_ballot_sync(lanes, true) & lanes; }

// One of the barriers 1 to 15, for `threads` threads in whole warps.
INLINE void named_barrier(uint number, uint threads) {
  __asm__ volatile("barrier.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// An address as an operand, for each address space.
#define AT_global(place) "l"(place)
#define AT_local(place) "r"((uint)(size_t)(place))

#define LOAD(name, space, type, kind, opcode)                                                      \
  INLINE type name(const volatile space type *place) {                                             \
    type value;                                                                                    \
    __asm__ volatile(opcode " %0, [%1];" : "=" kind(value) : AT_##space(place) : "memory");        \
    return value;                                                                                  \
  }
#define WRITE(name, space, type, kind, opcode)                                                     \
  INLINE void name(volatile space type *place, type value) {                                       \
    __asm__ volatile(opcode " [%0], %1;" ::AT_##space(place), kind(value) : "memory");             \
  }
#define UPDATE(name, space, type, kind, opcode)                                                    \
  INLINE type name(volatile space type *place, type value) {                                       \
    type before;                                                                                   \
    __asm__ volatile(opcode " %0, [%1], %2;"                                                       \
                     : "=" kind(before)                                                            \
                     : AT_##space(place), kind(value)                                              \
                     : "memory");                                                                  \
    return before;                                                                                 \
  }

LOAD(load32, global, uint, "r", "ld.relaxed.gpu.global.u32")
LOAD(load64, global, ulong, "l", "ld.relaxed.gpu.global.u64")
LOAD(load_acquire, global, uint, "r", "ld.acquire.gpu.global.u32")
LOAD(load_from_host, global, uint, "r", "ld.acquire.sys.global.u32")
WRITE(store32, global, uint, "r", "st.relaxed.gpu.global.u32")
WRITE(store64, global, ulong, "l", "st.relaxed.gpu.global.u64")
WRITE(store_release, global, uint, "r", "st.release.gpu.global.u32")
WRITE(store_to_host, global, uint, "r", "st.release.sys.global.u32")
WRITE(max32, global, uint, "r", "red.global.max.u32")
WRITE(add32, global, uint, "r", "red.global.add.u32")
WRITE(add_release, global, uint, "r", "red.release.gpu.global.add.u32")
WRITE(add64, global, ulong, "l", "red.global.add.u64")
WRITE(or64, global, ulong, "l", "red.global.or.b64")
UPDATE(exchange32, global, uint, "r", "atom.global.exch.b32")
UPDATE(fetch_add32, global, uint, "r", "atom.global.add.u32")
UPDATE(fetch_add64, global, ulong, "l", "atom.global.add.u64")

LOAD(load32_shared, local, uint, "r", "ld.relaxed.cta.shared.u32")
LOAD(load64_shared, local, ulong, "l", "ld.relaxed.cta.shared.u64")
WRITE(store32_shared, local, uint, "r", "st.relaxed.cta.shared.u32")
WRITE(max32_shared, local, uint, "r", "red.shared.max.u32")
WRITE(add32_shared, local, uint, "r", "red.shared.add.u32")
WRITE(set_bits, local, uint, "r", "red.shared.or.b32")
WRITE(keep_bits, local, uint, "r", "red.shared.and.b32")
UPDATE(fetch_add32_shared, local, uint, "r", "atom.shared.add.u32")
UPDATE(fetch_add64_shared, local, ulong, "l", "atom.shared.add.u64")

INLINE void clear_bits(volatile local uint *word, uint bits) { keep_bits(word, ~bits); }

// A prefix sum over those of the `present` lanes that gave the same key. The calling lane comes
// after `rank` of those `count`, and their amounts before its own add up to `before`.
typedef struct {
  uint present, first_lane, rank, count;
  ulong before, total;
  // Whether any other lane is present.
  bool has_others;
} WarpSum;

// Sums over the lanes that happen to be here together. Unlike amounts are summed a bit at a time.
INLINE WarpSum sum_over_warp(uint key, uint amount) {
  uint present = __nvvm_activemask();
  if ((present & (present - 1)) == 0)
    return (WarpSum){.present = present, .count = 1, .total = amount};
  uint lanes = __builtin_constant_p(key) ? present : __nvvm_match_any_sync_i32(present, key);
  uint earlier = __nvvm_read_ptx_sreg_lanemask_lt();
  WarpSum sum = {present, __builtin_ctz(lanes), __builtin_popcount(lanes & earlier),
                 __builtin_popcount(lanes), .has_others = true};
  if (__builtin_constant_p(amount) ||
      __nvvm_vote_all_sync(
          present, amount == __nvvm_shfl_sync_idx_i32(present, amount, sum.first_lane, 31))) {
    sum.before = (ulong)amount * sum.rank;
    sum.total = (ulong)amount * sum.count;
    return sum;
  }
#pragma nounroll
  for (uint weight = 1; __nvvm_vote_any_sync(present, amount); weight *= 2, amount /= 2) {
    uint ones = __nvvm_vote_ballot_sync(present, amount % 2) & lanes;
    sum.before += (ulong)weight * __builtin_popcount(ones & earlier);
    sum.total += (ulong)weight * __builtin_popcount(ones);
  }
  return sum;
}

// The value of the lane of rank 0. All the lanes that were present must call it.
INLINE uint from_first_lane(WarpSum sum, uint value) {
  return __nvvm_shfl_sync_idx_i32(sum.present, value, sum.first_lane, 31);
}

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
