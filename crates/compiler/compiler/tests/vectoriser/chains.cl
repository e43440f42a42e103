// A test of the CPU's vectoriser, which puts one work-item in each SIMD lane: the choice of vector
// width from the values that a loop carries.
//
// The comments that start with `//>` are what it must report, in order. A stride is the bytes
// between neighbouring work-items' addresses. `full` and `masked` are the vector widths of the code
// for whole vectors and for the remainder.

// Each `mad` needs the last one's result. With vectors of only two AVX2 registers the processor
// would wait for that result, so they get four.
kernel void one_chain(global float *out, int n) {
  float x = get_global_id(0);
  for (int i = 0; i < n; i++) //> uniform loop
    x = mad(x, x, 0.25f);
  out[get_global_id(0)] = x; //> store stride 4
} //> full 32, masked 8

// With eight lanes, the two `float8` values would take all 16 registers, so there are four lanes.
kernel void long_vectors(global float *out, float8 y, int n) {
  float8 x = get_global_id(0);
  for (int i = 0; i < n; i++) { //> uniform loop
    x = mad(y, x, y);
    y = mad(x, y, x);
  }
  out[get_global_id(0)] = y.s0 * y.s3 + y.s7; //> store stride 4
} //> full 4, masked 4
