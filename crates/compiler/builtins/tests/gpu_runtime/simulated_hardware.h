// The ids, barriers and atomics of `library/gpu/hardware.h`, on a small simulated GPU. Each thread
// is a fiber, and a seeded choice of the next one is made before every atomic, in `back_off`. The
// functions that are only declared here are in `machine.h`.
#pragma once

#define SLUICE_SIMULATION
#define INLINE static inline

#define BLOCK_THREADS 128u
// The width of the count of *units*, the pieces into which the runtime divides the work of enqueued
// kernels. It is so narrow that even a modest kernel needs several work-items or groups in one
// unit.
#define UNIT_BITS 18

uint thread_index(void), block_index(void), block_count(void);
ulong nanoseconds(void);
uint clock_cycles(void);
void back_off(void);
void warp_barrier(uint lanes);
uint living_lanes(uint lanes);
void named_barrier(uint number, uint threads);

INLINE uint fresh_thread_index(void) { return thread_index(); }
INLINE void fence(void) {}
INLINE void block_fence(void) {}
INLINE float quotient(float dividend, float divisor) { return dividend / divisor; }
INLINE void *kept_in_register(void *address) { return address; }
INLINE void back_off_briefly(void) { back_off(); }
// Lanes never run together here.
INLINE uint converged_lanes(void) { return 1u << thread_index() % 32; }
INLINE void block_barrier(void) { named_barrier(0, BLOCK_THREADS); }

#define LOAD(name, type)                                                                           \
  INLINE type name(const volatile type *place) {                                                   \
    back_off();                                                                                    \
    return *place;                                                                                 \
  }
#define UPDATE(name, type, result)                                                                 \
  INLINE type name(volatile type *place, type value) {                                             \
    back_off();                                                                                    \
    type before = *place;                                                                          \
    *place = result;                                                                               \
    return before;                                                                                 \
  }

LOAD(load32, uint)
LOAD(load64, ulong)
LOAD(load_from_host, uint)
UPDATE(store32, uint, value)
UPDATE(store64, ulong, value)
UPDATE(store_to_host, uint, value)
UPDATE(exchange32, uint, value)
UPDATE(max32, uint, before > value ? before : value)
UPDATE(add32, uint, before + value)
UPDATE(add64, ulong, before + value)
UPDATE(or64, ulong, before | value)
UPDATE(add_aggregated, ulong, before + value)
UPDATE(fetch_add_aggregated, ulong, before + value)
UPDATE(fetch_add32, uint, before + value)
UPDATE(fetch_add64, ulong, before + value)
UPDATE(set_bits, uint, before | value)
UPDATE(clear_bits, uint, before & ~value)

// Memory is sequentially consistent here, and of one kind.
#define load_acquire load32
#define store_release store32
#define add_release add32
#define load32_shared load32
#define load64_shared load64
#define store32_shared store32
#define max32_shared max32
#define add32_shared add32
#define fetch_add32_shared fetch_add32
#define fetch_add64_shared fetch_add64

typedef struct {
  uint rank, count;
  ulong before, total;
  bool has_others;
} WarpSum;

INLINE WarpSum sum_over_warp(uint key, uint amount) { return (WarpSum){0, 1, 0, amount}; }
INLINE uint from_first_lane(WarpSum sum, uint value) { return value; }
