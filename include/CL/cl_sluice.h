/* Sluice's extensions to the OpenCL API. docs/nested-kernels.md describes them. */
#ifndef CL_SLUICE_H
#define CL_SLUICE_H

#include <CL/cl.h>

/* It has functions for kernels only. */
#define cl_sluice_wait 1
#define CL_SLUICE_WAIT_EXTENSION_NAME "cl_sluice_wait"

#define cl_sluice_child_counts 1
#define CL_SLUICE_CHILD_COUNTS_EXTENSION_NAME "cl_sluice_child_counts"

/* Names for clGetEventInfo. Each gives a cl_ulong, once the event's command has ended. */

/* The child kernels that the launch enqueued, at all depths. */
#define CL_EVENT_CHILDREN_TOTAL_SLUICE 0x534C0001
/* The most that were pending at once. */
#define CL_EVENT_CHILDREN_PEAK_SLUICE 0x534C0002
/* Those that the device turned down: for a dead queue or event, or at the memory cap. */
#define CL_EVENT_CHILDREN_REFUSED_SLUICE 0x534C0003

#endif
