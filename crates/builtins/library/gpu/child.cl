// What a child's work-item can ask about itself, and its barrier.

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

ulong __sluice_item_default_queue(Item *item) { return item->store->setup.default_queue; }

ulong __sluice_item_print_buffer(Item *item) { return item->store->setup.print_buffer; }

const void *__sluice_item_arguments(Item *item) { return item->child->arguments; }

// The block's own `local` variables, then the area for its `local` arguments.
local char *__sluice_item_local_memory(Item *item) { return item->local_memory; }

// Threads that have no work-item, or have finished theirs, keep coming to the barrier for as long
// as they find this mark.
void __sluice_item_barrier(Item *item) {
  uint round = ++item->round;
  item->meeting->busy_rounds[round % 2] = round;
  named_barrier(item->barrier_number, item->threads);
  if (item->meeting->is_broken)
    __sluice_leave_item();
}
