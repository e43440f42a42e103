// Plain reads only give an atomic its first guess, or spare it.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64 zeroed
// unchecked: nothing
void add(volatile global float *sum, float value) {
  union {
    uint bits;
    float real;
  } old, new;
  do {
    old.real = *sum;
    new.real = old.real + value;
  } while (atomic_cmpxchg((volatile global uint *)sum, old.bits, new.bits) != old.bits);
}

kernel void run(global int *out) {
  int id = get_global_id(0);
  add((global float *)out, 1);
  if (id > out[1 + id % 2])
    atomic_max(&out[1 + id % 2], id);
  out[10 + atomic_inc(&out[3])] = id;
}
