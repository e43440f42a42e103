// Included before every program.
#pragma clang system_header

#include "opencl-c-base.h"

#pragma OPENCL EXTENSION cl_sluice_child_counts : begin
#ifdef __opencl_c_device_enqueue
// How many children of this launch are enqueued and have not ended.
ulong get_pending_children_sluice(void);
// How many more children with no captures fit under the memory cap.
ulong get_child_room_sluice(void);
#endif
#pragma OPENCL EXTENSION cl_sluice_child_counts : end
