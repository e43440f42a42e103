// A test of the CPU's vectoriser, which puts one work-item in each SIMD lane: the choice of the
// dimension along which work-items share a vector.
//
// The comments that start with `//>` are what it must report, in order. A stride is the bytes
// between neighbouring work-items' addresses, and `anywhere` means that it is not constant. `full`
// and `masked` are the vector widths of the code for whole vectors and for the remainder.

kernel void rows_first(global const float *in, global float *out, int n) {
  int row = get_global_id(0), column = get_global_id(1);
  out[row * n + column] = in[row * n + column]; //> load stride 4
                                                //> store stride 4
} //> full 16, masked 8

__attribute__((reqd_work_group_size(1, 1, 64))) kernel void one_pillar(global int *out) {
  out[get_global_id(0) * 999 + get_global_id(2)] = 1; //> store stride 4
} //> full 16, masked 8

// Dimension 1 would give neighbouring addresses, but a group may have a size of 1 there, and a
// kernel that uses its local id cannot have groups merged. So the lanes stay in dimension 0.
kernel void sees_its_group(global int *out, int n) {
  out[get_local_id(0) * n + get_global_id(1)] = 1; //> store anywhere
} //> full 16, masked 8
