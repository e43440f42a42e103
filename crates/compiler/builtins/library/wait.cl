// Sluice's extension `cl_sluice_wait`, and what the compiler calls to suspend work-items.
//
// A work-item that waits saves its live values in a *frame*, and ends. A *continuation*, a child
// that the compiler has made, goes on from there. A *join* is a user event that also waits for the
// children that name it. A *stash* is a copy of some memory that the device keeps.
//
// Work-items that share barriers or local memory are suspended as a group. They run in *rounds*,
// each as far as its next wait, barrier or sub-group function, where it has a *key*. Those with the
// least key run in the next round. `sluice_abi::nested` lists the keys.
//
// The `__sluice_` functions that are not defined here are *primitives*, which the compiler
// replaces.

#include "overloads.h"
#include "primitives.h"

int wait_for_events_sluice(uint count, const clk_event_t *list) {
  if (count == 0)
    return CLK_SUCCESS;
  if (list == NULL)
    return CLK_INVALID_EVENT_WAIT_LIST;
  ulong event = __builtin_astype(list[0], ulong);
  if (count == 1 && __sluice_is_valid_event(event)) {
    __sluice_retain_event(event);
  } else {
    ulong marker;
    int code = __sluice_marker(SLUICE_OWN_QUEUE, count, (const ulong *)list, &marker);
    if (code != CLK_SUCCESS)
      return code;
    event = marker;
  }
  return __sluice_suspend(event);
}

int wait_for_children_sluice(void) {
  ulong join = __sluice_take_join();
  return join ? __sluice_suspend(join) : CLK_SUCCESS;
}

// Counts the child of `request` in the work-item's join, which is made if it is 0, and returned.
ulong __sluice_join_child(ulong join, SluiceChildRequest *request) {
  return request->join = join ? join : __sluice_create_user_event();
}

// Says that a join gets no more children.
void __sluice_close_join(ulong join) {
  if (join)
    __sluice_set_user_event_status(join, CL_COMPLETE);
}

// Gives up the join of a work-item that ends without waiting for it.
void __sluice_drop_join(ulong join) {
  if (join)
    __sluice_release_event(join);
}

// For a join that is a chain of markers: gives the child of `request` an event, if it has none.
void __sluice_ask_for_event(SluiceChildRequest *request, ulong *spare) {
  request->event_out = request->event_out ? request->event_out : (ulong)spare;
}

// Returns such a join with that child added, unless its enqueue failed with `code`.
ulong __sluice_chain_child(ulong join, const SluiceChildRequest *request, ulong *spare, int code) {
  if (code != CLK_SUCCESS)
    return join;
  ulong events[2] = {*(const ulong *)request->event_out, join}, longer;
  __sluice_marker(SLUICE_OWN_QUEUE, join ? 2 : 1, events, &longer);
  __sluice_drop_join(join);
  if (request->event_out == (ulong)spare)
    __sluice_release_event(*spare);
  return longer;
}

// A spin loop yields soon, in case it waits for a child that cannot start. It then yields ever less
// often, in case it is at work, or waits for a lock that a running work-item holds.
int __sluice_is_time_to_yield(uint trips) {
  return (trips >= 16) & (((trips & (trips - 1)) == 0) | (trips % 1024 == 0));
}

// Programs make pointers that lie a little outside their arrays, and no other memory is this near.
#define MARGIN 1024

// Moves `pointer` along with `bytes` of memory, if it points into those. The result is made from a
// number, since `sluice check` would otherwise hold it to the bounds of the variable at `to`.
char *__sluice_relocate(char *pointer, char *from, char *to, ulong bytes) {
  ulong offset = (ulong)pointer - (ulong)from;
  return offset + MARGIN <= bytes + 2 * MARGIN ? (char *)((ulong)to + offset) : pointer;
}

local char *__sluice_relocate_local(local char *pointer, char *from, char *to) {
  ulong distance = (ulong)(local char *)to - (ulong)(local char *)from;
  return (ulong)pointer ? (local char *)((ulong)pointer + distance) : pointer;
}

#define ONE_ITEM ((SluiceRange){.global_size = {1, 1, 1}, .local_size = {1, 1, 1}, .work_dim = 1})

HELPER void enqueue_continuation(uint kernel_index, SluiceRange range, uint local_bytes,
                                 const ulong *arguments, uint words, ulong event, uint role) {
  SluiceChildRequest request = {.range = range,
                                .queue = SLUICE_OWN_QUEUE,
                                .arguments = (ulong)arguments,
                                .wait_list = (ulong)&event,
                                .kernel_index = kernel_index,
                                .argument_bytes = 8 * words,
                                .local_bytes = local_bytes,
                                .wait_count = event != 0,
                                .role = SLUICE_CONTINUES | role};
  __sluice_enqueue(&request);
}

// Suspends a work-item that shares nothing with its group.
void __sluice_suspend_item(uint continuation, const ulong *frame, uint words, ulong event) {
  uint role = event ? SLUICE_SOLE_WAITER : SLUICE_YIELDS;
  enqueue_continuation(continuation, ONE_ITEM, 0, frame, words, event, role);
  if (event)
    __sluice_release_event(event);
}

// A suspended group's frames are stashed in this many linked lists, a row of work-items at a time.
#define COLUMNS 64u
// A stash has a cost of its own, so little local memory is shared among few work-items.
#define LEAST_SHARE_WORDS 32u

typedef struct {
  // The least key of this round, of the next and of the last.
  uint least[3];
  // How many work-items wait for an event, and how many yield.
  uint waiters, yielders;
  // What the group's continuation waits for.
  ulong event;
  ulong lists[COLUMNS];
} Control;
_Static_assert(sizeof(Control) <= SLUICE_GROUP_CONTROL_BYTES, "");

HELPER uint own_index(void) { return get_local_linear_id(); }

HELPER uint group_items(void) {
  return __sluice_local_size_0() * __sluice_local_size_1() * __sluice_local_size_2();
}

COLLECTIVE void __sluice_begin_rounds(local Control *control) {
  if (own_index() == 0) {
    control->least[0] = control->least[1] = SLUICE_KEY_ENDED;
    control->waiters = control->yielders = 0;
  }
  __sluice_barrier();
}

// Returns the group's least key. `round` counts the calls, modulo 3.
COLLECTIVE uint __sluice_next_round(local Control *control, uint key, uint *round) {
  uint now = *round;
  atomic_min(&control->least[now], key);
  __sluice_barrier();
  // All have read the last round's word, and none writes it again before the next barrier.
  if (own_index() == 0)
    control->least[(now + 2) % 3] = SLUICE_KEY_ENDED;
  *round = (now + 1) % 3;
  return control->least[now];
}

// The size of a group's local memory, whose variables take `variable_bytes`, the control included.
ulong __sluice_local_bytes(uint variable_bytes) {
  return variable_bytes + __sluice_local_argument_bytes();
}

// The part of the group's local memory that this work-item saves. It may be empty.
HELPER ulong *own_share(local Control *control, uint variable_bytes, uint *words) {
  uint all = (__sluice_local_bytes(variable_bytes) - SLUICE_GROUP_CONTROL_BYTES + 7) / 8;
  uint each = max((all + group_items() - 1) / group_items(), LEAST_SHARE_WORDS);
  uint start = min(own_index() * each, all);
  *words = min(each, all - start);
  return (local ulong *)control + SLUICE_GROUP_CONTROL_BYTES / 8 + start;
}

// The code of a *waker*, the continuation that tells a group that one of its events has ended.
void __sluice_wake(const ulong *event) {
  __sluice_set_user_event_status(*event, CL_COMPLETE);
  __sluice_release_event(*event);
}

// Suspends a group until any of its work-items can go on, since the others may depend on that one.
// If several wait, the continuation yields too, so that it finds as many as possible ready.
COLLECTIVE void __sluice_suspend_group(local Control *control, uint variable_bytes,
                                       SluiceSuspendedItem *frame, uint words, uint continuation,
                                       uint waker) {
  uint index = own_index(), items = group_items();
  bool is_suspended = frame->key == SLUICE_KEY_SUSPENDED;
  if (is_suspended && !frame->event)
    atomic_inc(&control->yielders);
  else if (is_suspended && atomic_inc(&control->waiters) == 0)
    control->event = frame->event;
  __sluice_barrier();
  bool has_yielders = control->yielders, has_wakers = !has_yielders && control->waiters > 1;
  if (has_wakers && index == 0)
    control->event = __sluice_create_user_event();
  __sluice_barrier();
  ulong event = has_yielders ? 0 : control->event;
  if (has_wakers && is_suspended) {
    ulong woken = event;
    __sluice_retain_event(woken);
    enqueue_continuation(waker, ONE_ITEM, 0, &woken, 1, frame->event, 0);
  }

  uint share_words;
  ulong *share = own_share(control, variable_bytes, &share_words);
  frame->local_memory = share_words ? __sluice_stash(share, share_words) : 0;
  for (uint row = 0; row * COLUMNS < items; row++) {
    if (index / COLUMNS == row) {
      frame->next = row ? control->lists[index % COLUMNS] : 0;
      control->lists[index % COLUMNS] = __sluice_stash((const ulong *)frame, words);
    }
    __sluice_barrier();
  }
  if (index != 0)
    return;
  uint x = __sluice_local_size_0(), y = __sluice_local_size_1(), z = __sluice_local_size_2();
  SluiceRange range = {.global_size = {x, y, z}, .local_size = {x, y, z}, .work_dim = 3};
  ulong lists = __sluice_stash(control->lists, min(items, COLUMNS));
  enqueue_continuation(continuation, range, __sluice_local_argument_bytes(), &lists, 1, event,
                       has_yielders || has_wakers ? SLUICE_YIELDS : 0);
  if (has_wakers)
    __sluice_release_event(event);
}

// Restores a group's local memory and frames. Returns the status of this work-item's wait, and
// makes it runnable if that is over.
COLLECTIVE int __sluice_resume_group(local Control *control, uint variable_bytes,
                                     SluiceSuspendedItem *frame, uint words, const ulong *lists) {
  uint index = own_index(), items = group_items();
  if (index == 0)
    __sluice_unstash(*lists, control->lists, min(items, COLUMNS));
  for (uint row = (items + COLUMNS - 1) / COLUMNS; row-- > 0;) {
    __sluice_barrier();
    if (index / COLUMNS == row) {
      __sluice_unstash(control->lists[index % COLUMNS], (ulong *)frame, words);
      control->lists[index % COLUMNS] = frame->next;
    }
  }
  uint share_words;
  ulong *share = own_share(control, variable_bytes, &share_words);
  if (share_words)
    __sluice_unstash(frame->local_memory, share, share_words);

  if (frame->key != SLUICE_KEY_SUSPENDED)
    return CLK_SUCCESS;
  int status = frame->event ? __sluice_event_status(frame->event) : CLK_SUCCESS;
  if (status != SLUICE_EVENT_PENDING) {
    frame->key = SLUICE_KEY_RUNNABLE;
    if (frame->event)
      __sluice_release_event(frame->event);
  }
  return status;
}
