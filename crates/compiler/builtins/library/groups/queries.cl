// The sub-group queries, such as `get_sub_group_size`, and `sub_group_barrier`. A sub-group is a
// run of work-items by local linear id, whose full size is its *width*.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `COLLECTIVE` marks a function as convergent. `do_min` is a minimum. `all_lanes`
// is the mask of the sub-group's work-items. The `__sluice_` functions are intrinsics that the
// compiler's back ends replace, such as `__sluice_lane`, a work-item's position in its sub-group.

#include "lanes.h"

HELPER uint sub_groups_in(uint items, uint width) { return (items + width - 1) / width; }

HELPER uint group_items(void) {
  return __sluice_local_size_0() * __sluice_local_size_1() * __sluice_local_size_2();
}

BUILTIN uint get_max_sub_group_size(void) { return __sluice_sub_group_width(); }

BUILTIN uint get_sub_group_id(void) { return __sluice_sub_group_id(); }

BUILTIN uint get_sub_group_local_id(void) { return __sluice_lane(); }

BUILTIN uint get_sub_group_size(void) {
  uint width = __sluice_sub_group_width();
  return do_min(width, group_items() - __sluice_sub_group_id() * width);
}

BUILTIN uint get_num_sub_groups(void) {
  return sub_groups_in(group_items(), __sluice_sub_group_width());
}

BUILTIN uint get_enqueued_num_sub_groups(void) {
  uint row = __sluice_enqueued_local_size_0();
  uint rows = __sluice_enqueued_local_size_1() * __sluice_enqueued_local_size_2();
  return sub_groups_in(row * rows, __sluice_sub_group_width());
}

COLLECTIVE BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) {
  __sluice_sub_group_barrier(all_lanes());
}

COLLECTIVE BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  bool is_wider = scope != memory_scope_sub_group && scope != memory_scope_work_item;
  if (is_wider)
    atomic_work_item_fence(flags, memory_order_release, scope);
  sub_group_barrier(flags);
  if (is_wider)
    atomic_work_item_fence(flags, memory_order_acquire, scope);
}

// Clang's names for the queries about a block that can be enqueued. The compiler passes the block's
// index in place of the pointer `block`.
uint __get_kernel_max_sub_group_size_for_ndrange_impl(const ndrange_t *range, void *block,
                                                      void *literal) {
  return __sluice_block_width((ulong)block);
}

// Where the device would choose the local size, this counts the sub-groups of the largest group
// that it could choose.
uint __get_kernel_sub_group_count_for_ndrange_impl(const ndrange_t *range, void *block,
                                                   void *literal) {
  const size_t *sizes = range->localWorkSize[0] ? range->localWorkSize : range->globalWorkSize;
  ulong limit = __sluice_child_group_limit(), items = 1;
  for (uint dim = 0; dim < 3; dim++)
    items *= dim < range->workDimension ? do_min(sizes[dim], limit) : 1;
  return sub_groups_in(do_min(items, limit), __sluice_block_width((ulong)block));
}
