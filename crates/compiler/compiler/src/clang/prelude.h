// Included before every OpenCL C program. It brings in Clang's basic types and macros, and declares
// the built-in functions that Clang lacks or declares too narrowly. A "child" is a kernel that
// another has enqueued, and its "captures" are the variables that its block takes from the parent.
#pragma clang system_header

#include "opencl-c-base.h"

#ifdef __opencl_c_device_enqueue
// Clang's own declarations take only `private` arrays, and so refuse a plain pointer and a compound
// literal. These hide them.
#define __SLUICE_RANGES(name)                                                                      \
  __attribute__((overloadable)) ndrange_t name(const size_t *);                                    \
  __attribute__((overloadable)) ndrange_t name(const size_t *, const size_t *);                    \
  __attribute__((overloadable)) ndrange_t name(const size_t *, const size_t *, const size_t *);
__SLUICE_RANGES(ndrange_2D)
__SLUICE_RANGES(ndrange_3D)
#endif

// Clang warns of a pragma that enables an extension which it has not heard of. This declares them.
#ifdef __NV_CL_C_VERSION
#pragma OPENCL EXTENSION cl_nv_compiler_options : begin
#pragma OPENCL EXTENSION cl_nv_compiler_options : end
#pragma OPENCL EXTENSION cl_nv_device_attribute_query : begin
#pragma OPENCL EXTENSION cl_nv_device_attribute_query : end
#pragma OPENCL EXTENSION cl_nv_pragma_unroll : begin
#pragma OPENCL EXTENSION cl_nv_pragma_unroll : end
#endif

#pragma OPENCL EXTENSION cl_sluice_child_counts : begin
#ifdef __opencl_c_device_enqueue
// How many children of this launch are enqueued and have not ended.
ulong get_pending_children_sluice(void);
// How many more children with no captures fit under the memory cap.
ulong get_child_room_sluice(void);
#endif
#pragma OPENCL EXTENSION cl_sluice_child_counts : end

#pragma OPENCL EXTENSION cl_sluice_wait : begin
#ifdef __opencl_c_device_enqueue
// These suspend the work-item until some events have ended, or all that it has enqueued.
int wait_for_events_sluice(uint, const clk_event_t *);
int wait_for_children_sluice(void);
#endif
#pragma OPENCL EXTENSION cl_sluice_wait : end
