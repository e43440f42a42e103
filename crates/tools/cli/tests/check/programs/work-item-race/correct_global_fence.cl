// The values pass through global memory within a group, and the barrier says so.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0);
  out[id] = id;
  work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_work_group);
  out[500 + id] = out[id ^ 1];
}
