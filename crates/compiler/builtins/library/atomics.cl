// Fences, and the atomics of OpenCL C 1.x and of C11.
//
// They map to Clang's `__atomic_` built-ins. `OLD_` macros define the functions of OpenCL C 1.x.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. The build compiles this for each family of targets, and a `SLUICE_FAMILY_`
// macro says which.

#include "overloads.h"

#ifdef SLUICE_FAMILY_GPU

// Clang drops memory scopes when it compiles for NVPTX, and LLVM's NVPTX back end drops the memory
// order of a read-modify-write. So here every access is relaxed, between the fences that PTX's
// memory model prescribes.
HELPER void fence(memory_order order, memory_scope scope) {
  bool is_wide = scope != memory_scope_work_group && scope != memory_scope_work_item;
  if (order == memory_order_seq_cst && is_wide)
    __asm__ volatile("fence.sc.gpu;" ::: "memory");
  else if (order == memory_order_seq_cst)
    __asm__ volatile("fence.sc.cta;" ::: "memory");
  else if (order != memory_order_relaxed && is_wide)
    __asm__ volatile("fence.acq_rel.gpu;" ::: "memory");
  else if (order != memory_order_relaxed)
    __asm__ volatile("fence.acq_rel.cta;" ::: "memory");
}

HELPER void before_access(memory_order order, memory_scope scope) {
  if (order != memory_order_acquire)
    fence(order, scope);
}

HELPER void after_read(memory_order order, memory_scope scope) {
  if (order != memory_order_relaxed && order != memory_order_release)
    fence(memory_order_acquire, scope);
}

#define ACCESS_ORDER(order) __ATOMIC_RELAXED

#else

HELPER void fence(memory_order order, memory_scope scope) {
  // On the CPU a work-group runs on one thread, so only a wider scope needs an instruction.
  if (scope == memory_scope_work_group && order == memory_order_seq_cst)
    order = memory_order_acq_rel;
  __atomic_thread_fence(order);
}

HELPER void before_access(memory_order order, memory_scope scope) {}
HELPER void after_read(memory_order order, memory_scope scope) {}

#define ACCESS_ORDER(order) order

#endif

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order,
                                    memory_scope scope) {
  fence(order, flags & CLK_GLOBAL_MEM_FENCE ? scope : memory_scope_work_group);
}

// The specification gives these the group's scope, but OpenCL C 1.x has no wider fence, and its
// programs use them to publish results to other groups.
#define OLD_FENCE(name, order)                                                                     \
  BUILTIN void name(cl_mem_fence_flags flags) {                                                    \
    atomic_work_item_fence(flags, order, memory_scope_device);                                     \
  }

OLD_FENCE(mem_fence, memory_order_acq_rel)
OLD_FENCE(read_mem_fence, memory_order_acquire)
OLD_FENCE(write_mem_fence, memory_order_release)

#define OLD_UPDATE(prefix, space, T, name, operation)                                              \
  BUILTIN T prefix##name(volatile space T *p, T value) {                                           \
    return __atomic_##operation(p, value, __ATOMIC_RELAXED);                                       \
  }

#define OLD_ATOMICS_IN(prefix, space, T)                                                           \
  OLD_UPDATE(prefix, space, T, add, fetch_add)                                                     \
  OLD_UPDATE(prefix, space, T, sub, fetch_sub)                                                     \
  OLD_UPDATE(prefix, space, T, and, fetch_and)                                                     \
  OLD_UPDATE(prefix, space, T, or, fetch_or)                                                       \
  OLD_UPDATE(prefix, space, T, xor, fetch_xor)                                                     \
  OLD_UPDATE(prefix, space, T, min, fetch_min)                                                     \
  OLD_UPDATE(prefix, space, T, max, fetch_max)                                                     \
  OLD_UPDATE(prefix, space, T, xchg, exchange_n)                                                   \
  BUILTIN T prefix##inc(volatile space T *p) { return prefix##add(p, (T)1); }                      \
  BUILTIN T prefix##dec(volatile space T *p) { return prefix##sub(p, (T)1); }                      \
  BUILTIN T prefix##cmpxchg(volatile space T *p, T expected, T value) {                            \
    __atomic_compare_exchange_n(p, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);   \
    return expected;                                                                               \
  }

#define OLD_ATOMICS(space)                                                                         \
  OLD_ATOMICS_IN(atomic_, space, int)                                                              \
  OLD_ATOMICS_IN(atomic_, space, uint)                                                             \
  OLD_ATOMICS_IN(atom_, space, int)                                                                \
  OLD_ATOMICS_IN(atom_, space, uint)                                                               \
  OLD_ATOMICS_IN(atom_, space, long)                                                               \
  OLD_ATOMICS_IN(atom_, space, ulong)                                                              \
  BUILTIN float atomic_xchg(volatile space float *p, float value) {                                \
    return as_float(atomic_xchg((volatile space uint *)p, as_uint(value)));                        \
  }

OLD_ATOMICS(global)
OLD_ATOMICS(local)

#define UNWRAP(...) __VA_ARGS__

// The forms of `name` that leave out the scope, or the order too.
#define SHORT_FORMS(R, name, parameters, arguments)                                                \
  BUILTIN R name##_explicit(UNWRAP parameters, memory_order order) {                               \
    return name##_explicit(UNWRAP arguments, order, memory_scope_device);                          \
  }                                                                                                \
  BUILTIN R name(UNWRAP parameters) {                                                              \
    return name##_explicit(UNWRAP arguments, memory_order_seq_cst, memory_scope_device);           \
  }

// `Bits` is the integer type that stands for `T` in memory.
#define UPDATE(T, Bits, Operand, name, operation)                                                  \
  BUILTIN T atomic_##name##_explicit(volatile atomic_##T *p, Operand value, memory_order order,    \
                                     memory_scope scope) {                                         \
    before_access(order, scope);                                                                   \
    Bits old = __atomic_##operation((Bits *)p, as_##Bits(value), ACCESS_ORDER(order));             \
    after_read(order, scope);                                                                      \
    return as_##T(old);                                                                            \
  }                                                                                                \
  SHORT_FORMS(T, atomic_##name, (volatile atomic_##T * p, Operand value), (p, value))

#define COMPARE_EXCHANGE(T, Bits, name)                                                            \
  BUILTIN bool name##_explicit(volatile atomic_##T *p, T *expected, T value, memory_order order,   \
                               memory_order failure, memory_scope scope) {                         \
    if (order == memory_order_release && failure == memory_order_acquire)                          \
      order = memory_order_acq_rel;                                                                \
    before_access(order, scope);                                                                   \
    bool is_swapped =                                                                              \
        __atomic_compare_exchange_n((Bits *)p, (Bits *)expected, as_##Bits(value), false,          \
                                    ACCESS_ORDER(order), ACCESS_ORDER(failure));                   \
    after_read(order, scope);                                                                      \
    return is_swapped;                                                                             \
  }                                                                                                \
  BUILTIN bool name##_explicit(volatile atomic_##T *p, T *expected, T value, memory_order order,   \
                               memory_order failure) {                                             \
    return name##_explicit(p, expected, value, order, failure, memory_scope_device);               \
  }                                                                                                \
  BUILTIN bool name(volatile atomic_##T *p, T *expected, T value) {                                \
    return name##_explicit(p, expected, value, memory_order_seq_cst, memory_order_seq_cst);        \
  }

#define ANY_TYPE(T, Bits)                                                                          \
  BUILTIN void atomic_init(volatile atomic_##T *p, T value) { *(Bits *)p = as_##Bits(value); }     \
  BUILTIN T atomic_load_explicit(volatile atomic_##T *p, memory_order order, memory_scope scope) { \
    before_access(order, scope);                                                                   \
    Bits value = __atomic_load_n((Bits *)p, ACCESS_ORDER(order));                                  \
    after_read(order, scope);                                                                      \
    return as_##T(value);                                                                          \
  }                                                                                                \
  BUILTIN void atomic_store_explicit(volatile atomic_##T *p, T value, memory_order order,          \
                                     memory_scope scope) {                                         \
    before_access(order, scope);                                                                   \
    __atomic_store_n((Bits *)p, as_##Bits(value), ACCESS_ORDER(order));                            \
  }                                                                                                \
  SHORT_FORMS(T, atomic_load, (volatile atomic_##T * p), (p))                                      \
  SHORT_FORMS(void, atomic_store, (volatile atomic_##T * p, T value), (p, value))                  \
  UPDATE(T, Bits, T, exchange, exchange_n)                                                         \
  COMPARE_EXCHANGE(T, Bits, atomic_compare_exchange_strong)                                        \
  COMPARE_EXCHANGE(T, Bits, atomic_compare_exchange_weak)

#define INTEGER_TYPE(T)                                                                            \
  ANY_TYPE(T, T)                                                                                   \
  UPDATE(T, T, T, fetch_add, fetch_add)                                                            \
  UPDATE(T, T, T, fetch_sub, fetch_sub)                                                            \
  UPDATE(T, T, T, fetch_and, fetch_and)                                                            \
  UPDATE(T, T, T, fetch_or, fetch_or)                                                              \
  UPDATE(T, T, T, fetch_xor, fetch_xor)                                                            \
  UPDATE(T, T, T, fetch_min, fetch_min)                                                            \
  UPDATE(T, T, T, fetch_max, fetch_max)

INTEGER_TYPE(int)
INTEGER_TYPE(uint)
INTEGER_TYPE(long)
INTEGER_TYPE(ulong)
ANY_TYPE(float, uint)
ANY_TYPE(double, ulong)

// An `atomic_uintptr_t` moves by a `ptrdiff_t`.
UPDATE(ulong, ulong, long, fetch_add, fetch_add)
UPDATE(ulong, ulong, long, fetch_sub, fetch_sub)

BUILTIN bool atomic_flag_test_and_set_explicit(volatile atomic_flag *flag, memory_order order,
                                               memory_scope scope) {
  return atomic_exchange_explicit(flag, 1, order, scope);
}

BUILTIN void atomic_flag_clear_explicit(volatile atomic_flag *flag, memory_order order,
                                        memory_scope scope) {
  atomic_store_explicit(flag, 0, order, scope);
}

SHORT_FORMS(bool, atomic_flag_test_and_set, (volatile atomic_flag * flag), (flag))
SHORT_FORMS(void, atomic_flag_clear, (volatile atomic_flag * flag), (flag))
