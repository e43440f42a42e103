// Reductions and scans over a whole sub-group, by the Hillis-Steele scan. A reduction is the scan's
// last element.
//
// A *lane* is a work-item's position in its sub-group, and `fetch(lanes, x, from)` is a shuffle
// that gives the `x` of lane `from`.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `COLLECTIVE` marks a
// function as convergent. `SHARED` marks a private function that is inlined only after linking. The
// `EACH_` macros for types expand `M(T, Wide, lowest, highest, ...)` for each scalar type `T` of a
// set, where `Wide` is the type that it is computed in. `BASIC_OPERATIONS` expands a macro for
// `add`, `min` and `max`, each with its identity. `do_NAME` applies the operation `NAME`.
// `FOR_EACH_STEP` loops over the powers of two below the sub-group's width. `all_lanes` is the mask
// of the sub-group's work-items. The `__sluice_` functions are intrinsics that the compiler's back
// ends replace, such as `__sluice_lane`, a work-item's position in its sub-group.

#include "lanes.h"

// A lane reads only from lower ones, so a partial sub-group needs no care.
#define SCAN(T, Wide, operation, identity)                                                         \
  SHARED T scan_##operation(T x) {                                                                 \
    uint lanes = all_lanes(), lane = __sluice_lane();                                              \
    FOR_EACH_STEP(step) {                                                                          \
      T both = do_##operation(fetch(lanes, x, lane - step), x);                                    \
      x = lane >= step ? both : x;                                                                 \
    }                                                                                              \
    return x;                                                                                      \
  }

EACH_WIDE(BASIC_OPERATIONS, SCAN)

#define COLLECTIVES(T, Wide, operation, identity)                                                  \
  COLLECTIVE BUILTIN T sub_group_scan_inclusive_##operation(T x) {                                 \
    return scan_##operation((Wide)x);                                                              \
  }                                                                                                \
  COLLECTIVE BUILTIN T sub_group_scan_exclusive_##operation(T x) {                                 \
    Wide before = fetch(all_lanes(), scan_##operation((Wide)x), __sluice_lane() - 1);              \
    return __sluice_lane() ? before : identity;                                                    \
  }                                                                                                \
  COLLECTIVE BUILTIN T sub_group_reduce_##operation(T x) {                                         \
    return fetch(all_lanes(), scan_##operation((Wide)x), get_sub_group_size() - 1);                \
  }

EACH_TYPE(BASIC_OPERATIONS, COLLECTIVES)
