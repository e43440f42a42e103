// The work-item functions and barriers of a child kernel, which is one that another kernel has
// enqueued, on a GPU.
//
// A child is not a CUDA launch. The threads of a persistent kernel run its work-items, so its ids
// and sizes come from `item`, the runtime's state for the work-item, and from the child's record.
// Its work-group barrier is one of PTX's named barriers. When a launch fails, a work-item may be
// ended early, by `__sluice_leave_item`, and the barriers here then end the rest of its group or
// sub-group.
//
// `item->position` is the global id less the offset, and the *store* is the launch's state in
// device memory. `group_sync` and `warp` are what a group and a sub-group share in shared memory.

#include "item.h"

ulong __sluice_item_global_size(Item *item, uint dim) { return item->child->command.size[dim]; }

ulong __sluice_item_global_offset(Item *item, uint dim) { return item->child->command.offset[dim]; }

ulong __sluice_item_global_id(Item *item, uint dim) {
  return __sluice_item_global_offset(item, dim) + item->position[dim];
}

uint __sluice_item_enqueued_local_size(Item *item, uint dim) {
  return item->child->command.local_size[dim];
}

ulong __sluice_item_group_id(Item *item, uint dim) {
  return item->position[dim] / __sluice_item_enqueued_local_size(item, dim);
}

uint __sluice_item_local_id(Item *item, uint dim) {
  return item->position[dim] % __sluice_item_enqueued_local_size(item, dim);
}

ulong __sluice_item_group_count(Item *item, uint dim) {
  ulong items = __sluice_item_enqueued_local_size(item, dim);
  return DIVIDE_UP(__sluice_item_global_size(item, dim), items);
}

uint __sluice_item_local_size(Item *item, uint dim) {
  ulong items = __sluice_item_enqueued_local_size(item, dim);
  ulong rest = __sluice_item_global_size(item, dim) - __sluice_item_group_id(item, dim) * items;
  return MIN(items, rest);
}

uint __sluice_item_work_dim(Item *item) { return item->child->command.work_dim; }

ulong __sluice_item_default_queue(Item *item) { return item->default_queue; }

ulong __sluice_item_print_buffer(Item *item) { return item->runtime.store->setup.print_buffer; }

const void *__sluice_item_arguments(Item *item) { return item->child->arguments; }

// The arguments of the kernel that the host launched, when the persistent kernel runs that too.
const void *__sluice_item_parent_arguments(Item *item) {
  return parent_of(item->runtime.store) + 1;
}

// The block's own `local` variables, then the area for its `local` arguments.
local char *__sluice_item_local_memory(Item *item) { return item->local_memory; }

uint __sluice_item_local_argument_bytes(Item *item) {
  const global Command *child = &item->child->command;
  uint traits = __sluice_block_traits(child->kernel_index);
  return child->local_bytes - (traits & SLUICE_GPU_TRAIT_LOCAL_BYTES);
}

int __sluice_item_wait_status(Item *item) {
  return item->child->command.flags & WAIT_FAILED ? SLUICE_EVENT_FAILED : 0;
}

// A group runs on whole warps, and the hardware's barrier waits for all their threads. So the
// threads that have no work-item, or have finished theirs, keep coming to the barrier from
// elsewhere in the runtime. A *round* is one use of the barrier. A running work-item marks each
// round as busy, and those threads stop at the first round that none has marked.
void __sluice_item_barrier(Item *item) {
  uint round = ++item->round;
  item->group_sync->busy_rounds[round % 2] = round;
  named_barrier(item->barrier_number, item->threads);
  if (item->group_sync->is_aborted)
    __sluice_leave_item();
}

// A software barrier for `lanes`, in shared memory. It fails if one of them has *departed*: left
// its work-item in a failed launch. Such a lane had not arrived, so either all the others fail or
// none does.
static __attribute__((noinline, cold)) bool gather(volatile local WarpSync *warp, uint lanes) {
  set_bits(&warp->arrived, own_lane_bit());
  while ((warp->arrived & lanes) != lanes) {
    if (warp->departed & lanes)
      return false;
    back_off_briefly();
  }
  // No lane clears its bit until all have seen it, and none comes again until all are clear.
  warp_barrier(lanes);
  clear_bits(&warp->arrived, own_lane_bit());
  warp_barrier(lanes);
  return true;
}

// Comes before each instruction that waits for `lanes`, in a child that enqueues. The hardware
// would wait for ever for a lane whose work-item a failed launch has ended, since its thread lives
// on. So in that case this function ends the other lanes' work-items too.
void __sluice_item_await_lanes(Item *item, uint lanes) {
  if ((converged_lanes() & lanes) != lanes && !gather(item->warp, lanes))
    __sluice_leave_item();
}
