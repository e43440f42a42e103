// Plain updates are made under a lock, in global memory and in local.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64 zeroed
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local atomic_int lock;
  local int sum;
  if (me == 0)
    atomic_init(&lock, 0), sum = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  while (atomic_exchange_explicit(&lock, 1, memory_order_acquire, memory_scope_work_group)) {
  }
  sum += id;
  atomic_store_explicit(&lock, 0, memory_order_release, memory_scope_work_group);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (bool is_done = me != 0; !is_done;)
    if (atomic_cmpxchg(&out[0], 0, 1) == 0) {
      out[1] += sum;
      mem_fence(CLK_GLOBAL_MEM_FENCE);
      atomic_xchg(&out[0], 0);
      is_done = true;
    }
}
