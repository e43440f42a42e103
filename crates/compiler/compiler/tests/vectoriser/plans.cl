// A test of the CPU's vectoriser, which puts one work-item in each SIMD lane: the kernels that must
// stay scalar, or get narrow vectors.
//
// The comments that start with `//>` are what it must report, in order. A stride is the bytes
// between neighbouring work-items' addresses. `full` and `masked` are the vector widths of the code
// for whole vectors and for the remainder.

// Lanes could not take this lock one at a time, since all must reach the barrier together.
kernel void spins(global int *lock, global int *count) {
  while (atomic_cmpxchg(lock, 0, 1)) {
  }
  if (++*count == 0)
    barrier(CLK_GLOBAL_MEM_FENCE);
  atomic_xchg(lock, 0);
} //> scalar: a loop may wait for another work-item

__attribute__((reqd_work_group_size(1, 1, 1))) kernel void one_item(global int *out) {
  out[get_global_id(0)] = 1;
} //> scalar: its items run one at a time

// Each work-item's `float8` stays whole, as it is in memory, and fills an AVX2 register. So only
// two work-items run together.
kernel void long_vectors(global float8 *values) {
  values[get_global_id(0)] *= 2; //> load stride 32
                                 //> store stride 32
} //> full 2, masked 2
