// A `volatile` store frees a lock, whose state passes through a `volatile` variable.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 32 16 zeroed
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0);
  volatile global int *lock = out;
  volatile int is_taken;
  do
    is_taken = atomic_xchg(lock, 1);
  while (is_taken);
  out[1] += id;
  *lock = 0;
}
