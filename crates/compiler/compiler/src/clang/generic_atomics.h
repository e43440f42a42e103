// The atomics of OpenCL C 1.x for generic pointers, which OpenCL C 2.0 does not have. A program
// that is written for 1.x, and passes `global` memory through a plain pointer, needs them. These
// hide Clang's own declarations, and also serve pointers that name their address space.
#pragma clang system_header

#define __SLUICE_ATOMIC static inline __attribute__((overloadable))

#define __SLUICE_UPDATE(name, T, operation)                                                        \
  __SLUICE_ATOMIC T name(volatile T *__p, T __value) {                                             \
    return operation(__p, __value, __ATOMIC_RELAXED);                                              \
  }

#define __SLUICE_ATOMICS(prefix, T)                                                                \
  __SLUICE_UPDATE(prefix##add, T, __atomic_fetch_add)                                              \
  __SLUICE_UPDATE(prefix##sub, T, __atomic_fetch_sub)                                              \
  __SLUICE_UPDATE(prefix##and, T, __atomic_fetch_and)                                              \
  __SLUICE_UPDATE(prefix## or, T, __atomic_fetch_or)                                               \
  __SLUICE_UPDATE(prefix## xor, T, __atomic_fetch_xor)                                             \
  __SLUICE_UPDATE(prefix##min, T, __atomic_fetch_min)                                              \
  __SLUICE_UPDATE(prefix##max, T, __atomic_fetch_max)                                              \
  __SLUICE_UPDATE(prefix##xchg, T, __atomic_exchange_n)                                            \
  __SLUICE_ATOMIC T prefix##inc(volatile T *__p) { return prefix##add(__p, (T)1); }                \
  __SLUICE_ATOMIC T prefix##dec(volatile T *__p) { return prefix##sub(__p, (T)1); }                \
  __SLUICE_ATOMIC T prefix##cmpxchg(volatile T *__p, T __old, T __value) {                         \
    __atomic_compare_exchange_n(__p, &__old, __value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);  \
    return __old;                                                                                  \
  }

__SLUICE_ATOMICS(atomic_, int)
__SLUICE_ATOMICS(atomic_, uint)
__SLUICE_ATOMICS(atom_, int)
__SLUICE_ATOMICS(atom_, uint)
__SLUICE_ATOMICS(atom_, long)
__SLUICE_ATOMICS(atom_, ulong)

__SLUICE_ATOMIC float atomic_xchg(volatile float *__p, float __value) {
  return as_float(atomic_xchg((volatile uint *)__p, as_uint(__value)));
}
