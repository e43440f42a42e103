// A test of the CPU's vectoriser, which puts one work-item in each SIMD lane: merging one
// work-item's neighbouring loads or stores into one access.
//
// The comments that start with `//>` are what it must report, in order. A stride is the bytes
// between neighbouring work-items' addresses, and `anywhere` means that it is not constant. `full`
// and `masked` are the vector widths of the code for whole vectors and for the remainder.

typedef struct {
  float x, y, z, mass, charge;
} Body;

kernel void fields(global const Body *bodies, global float *out) {
  size_t i = get_global_id(0);
  Body body = bodies[i]; //> load stride 20
  out[2 * i] = body.x * body.y + body.z;
  out[2 * i + 1] = body.mass; //> store stride 8
} //> full 16, masked 8

// `out` may be `in`, so the second load cannot rise above the first store.
kernel void in_turn(global const int *in, global int *out) {
  size_t i = 8 * get_global_id(0);
  out[i] = in[i];         //> load stride 32
                          //> store stride 32
  out[i + 1] = in[i + 1]; //> load stride 32
                          //> store stride 32
} //> full 16, masked 8

// Four iterations share a load, and a second loop does the rest.
kernel void row(global const float *in, global float *out, int n) {
  int i = get_global_id(0);
  float sum = 0;
  for (int j = 0; j < n; j++) //> uniform loop
    sum += in[i * n + j];     //> load anywhere
                              //> uniform loop
                              //> load anywhere
  out[i] = sum;               //> store stride 4
} //> full 16, masked 8
