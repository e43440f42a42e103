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
#define UNIT_BITS 16

uint thread_index(void), block_index(void), block_count(void);
ulong nanoseconds(void);
void back_off(void);
void warp_barrier(uint lanes);
uint living_lanes(uint lanes);
void named_barrier(uint number, uint threads);

INLINE void fence(void) {}
INLINE void back_off_briefly(void) { back_off(); }
// Lanes never run together here.
INLINE uint converged_lanes(void) { return 1u << thread_index() % 32; }
INLINE void block_barrier(void) { named_barrier(0, BLOCK_THREADS); }

#define LOAD(name, type)                                                                           \
  INLINE type name(const type *place) {                                                            \
    back_off();                                                                                    \
    return *place;                                                                                 \
  }
#define UPDATE(name, type, result)                                                                 \
  INLINE type name(type *place, type value) {                                                      \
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

INLINE void set_bits(volatile uint *word, uint bits) {
  back_off();
  *word |= bits;
}

INLINE void clear_bits(volatile uint *word, uint bits) {
  back_off();
  *word &= ~bits;
}
