// The *primitives*: Sluice's own intrinsics. The built-in functions are written in terms of them,
// and each back end of the compiler replaces every call with code for its target.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. A *lane* is a work-item's
// position in its sub-group.
#pragma once

#include "sluice_abi.h"

// The result is the same throughout a work-item's life.
#define PURE __attribute__((const))

#define FOR_EACH_DIMENSION(type, name) PURE type name##_0(void), name##_1(void), name##_2(void)

FOR_EACH_DIMENSION(uint, __sluice_local_id);
// The size of this group, which may be a partial one.
FOR_EACH_DIMENSION(uint, __sluice_local_size);
FOR_EACH_DIMENSION(uint, __sluice_enqueued_local_size);
FOR_EACH_DIMENSION(ulong, __sluice_group_id);
FOR_EACH_DIMENSION(ulong, __sluice_group_count);
FOR_EACH_DIMENSION(ulong, __sluice_global_size);
FOR_EACH_DIMENSION(ulong, __sluice_global_offset);
FOR_EACH_DIMENSION(ulong, __sluice_global_id);
PURE uint __sluice_work_dim(void);
// The start of the memory for the kernel's `local` arguments.
PURE local char *__sluice_local_arguments(void);
PURE ulong __sluice_default_queue(void);
PURE ulong __sluice_print_buffer(void);

// Constants of the target: a child's most work-items and local bytes in a group, and the
// preferred multiple of a group's size.
PURE uint __sluice_child_group_limit(void);
PURE uint __sluice_child_local_limit(void);
PURE uint __sluice_group_multiple(void);

// Waits for the group, and orders all memory for it.
__attribute__((convergent)) void __sluice_barrier(void);

// Sub-groups: runs of `width` work-items by local linear id, of which the last may be short.
PURE uint __sluice_sub_group_width(void);
PURE uint __sluice_sub_group_id(void);
PURE uint __sluice_lane(void);
// The sub-group width of the enqueued OpenCL C block with this index.
PURE uint __sluice_block_width(uint kernel_index);
// The mask of the lanes that execute this call together.
__attribute__((convergent)) uint __sluice_active_lanes(void);
// All of `lanes` make each of these calls together. `from` is taken modulo the width, and an idle
// lane gives any value.
__attribute__((convergent)) uint __sluice_ballot(uint lanes, int holds);
__attribute__((convergent)) uint __sluice_shuffle(uint lanes, uint value, uint from);
__attribute__((convergent)) void __sluice_sub_group_barrier(uint lanes);
// Local memory for the work-group functions.
PURE local ulong *__sluice_group_slots(void);

// Device-side enqueue. These stand for `enqueue_kernel`, `enqueue_marker` and the event functions.
// The last two count the children that have not ended, and how many more would fit in memory.
// `sluice_abi::cpu::NestedCalls` describes each.
int __sluice_enqueue(const SluiceChildRequest *request);
int __sluice_marker(ulong queue, uint wait_count, const ulong *wait_list, ulong *event_out);
ulong __sluice_create_user_event(void);
void __sluice_set_user_event_status(ulong event, int status);
void __sluice_retain_event(ulong event);
void __sluice_release_event(ulong event);
int __sluice_is_valid_event(ulong event);
void __sluice_capture_profiling(ulong event, ulong *into);
ulong __sluice_children_pending(void);
ulong __sluice_children_room(void);

// `sluice_abi::cpu::Services` describes each of these.
ulong __sluice_stash(const ulong *from, uint words);
void __sluice_unstash(ulong stash, ulong *to, uint words);
int __sluice_event_status(ulong event);
int __sluice_wait_status(void);
uint __sluice_local_argument_bytes(void);

// The compiler replaces these before any back end sees them.
// Gives back the result of an `enqueue_kernel`, which shows whether the program uses that.
int __sluice_outcome(int code);
// Suspends the work-item until `event` has ended, releases that, and returns its status. With no
// event it yields.
int __sluice_suspend(ulong event);
// The join of the children that the work-item has enqueued since its last call, or 0 if none.
ulong __sluice_take_join(void);

// Which memory a generic pointer is in. Any other is global.
PURE int __sluice_is_local(const void *pointer);
PURE int __sluice_is_private(const void *pointer);
