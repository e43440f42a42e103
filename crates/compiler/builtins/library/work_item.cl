// Work-item functions, barriers and address-space queries.
//
// They are thin wrappers of *primitives*, the `__sluice_` functions whose calls each back end of
// the compiler replaces with code for its target.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `COLLECTIVE` marks a
// function as convergent.

#include "overloads.h"
#include "primitives.h"

#define BY_DIMENSION(name, beyond)                                                                 \
  BUILTIN size_t get_##name(uint dimension) {                                                      \
    switch (dimension) {                                                                           \
    case 0:                                                                                        \
      return __sluice_##name##_0();                                                                \
    case 1:                                                                                        \
      return __sluice_##name##_1();                                                                \
    case 2:                                                                                        \
      return __sluice_##name##_2();                                                                \
    default:                                                                                       \
      return beyond;                                                                               \
    }                                                                                              \
  }

#define get_group_count get_num_groups

BY_DIMENSION(global_id, 0)
BY_DIMENSION(global_size, 1)
BY_DIMENSION(global_offset, 0)
BY_DIMENSION(local_id, 0)
BY_DIMENSION(local_size, 1)
BY_DIMENSION(enqueued_local_size, 1)
BY_DIMENSION(group_id, 0)
BY_DIMENSION(group_count, 1)

BUILTIN uint get_work_dim(void) { return __sluice_work_dim(); }

BUILTIN size_t get_global_linear_id(void) {
  size_t x = __sluice_global_id_0() - __sluice_global_offset_0();
  size_t y = __sluice_global_id_1() - __sluice_global_offset_1();
  size_t z = __sluice_global_id_2() - __sluice_global_offset_2();
  return (z * __sluice_global_size_1() + y) * __sluice_global_size_0() + x;
}

BUILTIN size_t get_local_linear_id(void) {
  size_t row = __sluice_local_id_2() * __sluice_local_size_1() + __sluice_local_id_1();
  return row * __sluice_local_size_0() + __sluice_local_id_0();
}

COLLECTIVE BUILTIN void barrier(cl_mem_fence_flags flags) { __sluice_barrier(); }

COLLECTIVE BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { __sluice_barrier(); }

COLLECTIVE BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  bool beyond_group = scope == memory_scope_device || scope == memory_scope_all_devices;
  if (beyond_group)
    atomic_work_item_fence(flags, memory_order_release, scope);
  __sluice_barrier();
  if (beyond_group)
    atomic_work_item_fence(flags, memory_order_acquire, scope);
}

// Clang turns `to_global`, `to_local` and `to_private` into calls of these.
global void *__to_global(void *pointer) {
  return __sluice_is_local(pointer) || __sluice_is_private(pointer) ? 0 : (global void *)pointer;
}

local void *__to_local(void *pointer) {
  return __sluice_is_local(pointer) ? (local void *)pointer : 0;
}

__private void *__to_private(void *pointer) {
  return __sluice_is_private(pointer) ? (private void *)pointer : 0;
}

BUILTIN cl_mem_fence_flags get_fence(const void *pointer) {
  return __sluice_is_local(pointer) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

BUILTIN cl_mem_fence_flags get_fence(void *pointer) { return get_fence((const void *)pointer); }
