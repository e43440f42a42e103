// Device-side enqueue: ranges, events, and the checks behind `enqueue_kernel`.
//
// The compiler turns each `enqueue_kernel` into calls to the `__sluice_` functions here. They are
// inlined and vectorised, so they compute with `&` and `|` instead of branching, and most of that
// folds away.
//
// The enqueued kernel is the *child*. The `__sluice_` functions that are not defined here are
// *primitives*, whose calls each back end replaces.
//
// From the included headers: `BUILTIN` marks an overload of a built-in.

#include "overloads.h"
#include "primitives.h"

#define BITS(handle) __builtin_astype(handle, ulong)

// Missing arrays are null. A local size of 0 leaves the choice to the device.
static ndrange_t make_range(uint dimensions, const size_t *offset, const size_t *global_size,
                            const size_t *local_size) {
#define EACH(sizes)                                                                                \
  {sizes ? sizes[0] : 0, sizes && dimensions > 1 ? sizes[1] : 0,                                   \
   sizes && dimensions > 2 ? sizes[2] : 0}
  return (ndrange_t){dimensions, EACH(offset), EACH(global_size), EACH(local_size)};
#undef EACH
}

// The three overloads of `name`. `address` is `&` if `Sizes` is a scalar, and otherwise empty.
#define RANGES(name, dimensions, Sizes, address)                                                   \
  BUILTIN ndrange_t name(Sizes global_size) {                                                      \
    return make_range(dimensions, NULL, address global_size, NULL);                                \
  }                                                                                                \
  BUILTIN ndrange_t name(Sizes global_size, Sizes local_size) {                                    \
    return make_range(dimensions, NULL, address global_size, address local_size);                  \
  }                                                                                                \
  BUILTIN ndrange_t name(Sizes offset, Sizes global_size, Sizes local_size) {                      \
    return make_range(dimensions, address offset, address global_size, address local_size);        \
  }

RANGES(ndrange_1D, 1, size_t, &)
RANGES(ndrange_2D, 2, const size_t *, )
RANGES(ndrange_3D, 3, const size_t *, )

// What is accumulated over a range's dimensions. `global_bits` bounds the bits of the product of
// the global sizes.
typedef struct {
  bool is_bad;
  ulong group_items;
  uint global_bits;
} Totals;

static void add_dimension(SluiceRange *range, Totals *totals, const ndrange_t *given, uint dim,
                          bool is_uniform) {
  bool is_used = dim < given->workDimension;
  bool has_group = given->localWorkSize[0] != 0;
  ulong offset = is_used ? given->globalWorkOffset[dim] : 0;
  ulong size = is_used ? given->globalWorkSize[dim] : 1;
  ulong group = is_used ? given->localWorkSize[dim] : has_group;
  range->global_offset[dim] = offset;
  range->global_size[dim] = size;
  range->local_size[dim] = group;

  totals->is_bad |= (offset + size < offset) | ((group != 0) != has_group) |
                    (group > __sluice_child_group_limit());
  if (is_uniform)
    totals->is_bad |= size % (group ? group : 1) != 0;
  totals->group_items *= group;
  totals->global_bits += 64 - __builtin_clzg(size, 64);
}

// Fills `range`, the device's form of an `ndrange_t`, and says whether it can run. `is_uniform`
// requires the local size to divide the global size.
static bool read_range(SluiceRange *range, const ndrange_t *given, bool is_uniform) {
  uint dimensions = range->work_dim = given->workDimension;
  Totals totals = {.is_bad = dimensions - 1 > 2, .group_items = 1};
  add_dimension(range, &totals, given, 0, is_uniform);
  add_dimension(range, &totals, given, 1, is_uniform);
  add_dimension(range, &totals, given, 2, is_uniform);
  bool may_overflow = (dimensions > 1) & (totals.global_bits > 64);
  return !(totals.is_bad | may_overflow | (totals.group_items > __sluice_child_group_limit()));
}

// Places a `local` parameter of `size` bytes after the `used` bytes of those before it. Returns
// the bytes that are then used, or a `CLK_` code, which later calls pass on.
long __sluice_place_local(long used, ulong size, uint *offset) {
  ulong start = (used + SLUICE_MEMORY_ALIGN - 1) & -(ulong)SLUICE_MEMORY_ALIGN;
  ulong limit = __sluice_child_local_limit();
  *offset = start;
  bool fits = (size <= limit) & (start + size <= limit);
  long end = fits ? start + size : CLK_OUT_OF_RESOURCES;
  return used < 0 ? used : size == 0 ? CLK_INVALID_ARG_SIZE : end;
}

// Checks a call of `enqueue_kernel`, and hands it to the device as a `SluiceChildRequest`.
// `kernel_index` names the block, and `arguments` holds its captured values.
int __sluice_enqueue_block(queue_t queue, uint flags, const ndrange_t *range, uint wait_count,
                           const clk_event_t *wait_list, clk_event_t *event_out, uint kernel_index,
                           const void *arguments, uint argument_bytes, long local_bytes,
                           int is_uniform) {
  SluiceChildRequest request;
  request.queue = BITS(queue);
  request.arguments = (ulong)arguments;
  request.wait_list = (ulong)wait_list;
  request.event_out = (ulong)event_out;
  request.kernel_index = kernel_index;
  request.argument_bytes = argument_bytes;
  request.local_bytes = local_bytes;
  request.wait_count = wait_count;
  request.flags = flags;
  request.join = request.role = 0;

  int code = flags > CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP ? CLK_ENQUEUE_FAILURE : CLK_SUCCESS;
  code = local_bytes < 0 ? local_bytes : code;
  code = (wait_count == 0) != (wait_list == NULL) ? CLK_INVALID_EVENT_WAIT_LIST : code;
  code = read_range(&request.range, range, is_uniform) ? code : CLK_INVALID_NDRANGE;
  code = BITS(queue) == 0 ? CLK_INVALID_QUEUE : code;
  return __sluice_outcome(code == CLK_SUCCESS ? __sluice_enqueue(&request) : code);
}

// The specification gives a program that is built without `-g` only one error code, so the compiler
// passes such a program's codes through this.
int __sluice_hide_cause(int code) { return code == CLK_SUCCESS ? code : CLK_ENQUEUE_FAILURE; }

BUILTIN int enqueue_marker(queue_t queue, uint wait_count, const clk_event_t *wait_list,
                           clk_event_t *event_out) {
  if (BITS(queue) == 0)
    return CLK_INVALID_QUEUE;
  if ((wait_count == 0) | (wait_list == NULL))
    return CLK_INVALID_EVENT_WAIT_LIST;
  return __sluice_marker(BITS(queue), wait_count, (const ulong *)wait_list, (ulong *)event_out);
}

BUILTIN queue_t get_default_queue(void) {
  return __builtin_astype(__sluice_default_queue(), queue_t);
}

// Clang's names for `get_kernel_work_group_size` and the like. Every block has the same limits.
uint __get_kernel_work_group_size_impl(void *block_kernel, void *literal) {
  return __sluice_child_group_limit();
}

uint __get_kernel_preferred_work_group_size_multiple_impl(void *block_kernel, void *literal) {
  return __sluice_group_multiple();
}

BUILTIN clk_event_t create_user_event(void) {
  return __builtin_astype(__sluice_create_user_event(), clk_event_t);
}

BUILTIN void set_user_event_status(clk_event_t event, int status) {
  __sluice_set_user_event_status(BITS(event), status);
}

BUILTIN void retain_event(clk_event_t event) { __sluice_retain_event(BITS(event)); }

BUILTIN void release_event(clk_event_t event) { __sluice_release_event(BITS(event)); }

BUILTIN bool is_valid_event(clk_event_t event) { return __sluice_is_valid_event(BITS(event)); }

BUILTIN void capture_event_profiling_info(clk_event_t event, clk_profiling_info name,
                                          global void *into) {
  if (name == CLK_PROFILING_COMMAND_EXEC_TIME)
    __sluice_capture_profiling(BITS(event), (global ulong *)into);
}

// Sluice's extension `cl_sluice_child_counts`. The memory for the children of one launch by the
// host is capped. These give how many children are enqueued and have not ended, and how many more
// would fit if they captured no values.
ulong get_pending_children_sluice(void) { return __sluice_children_pending(); }

ulong get_child_room_sluice(void) { return __sluice_children_room(); }
