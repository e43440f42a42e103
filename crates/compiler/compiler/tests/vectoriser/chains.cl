// Two registers of one chain would leave the processor waiting.
kernel void one_chain(global float *out, int n) {
  float x = get_global_id(0);
  for (int i = 0; i < n; i++) //> uniform loop
    x = mad(x, x, 0.25f);
  out[get_global_id(0)] = x; //> store stride 4
} //> full 32, masked 8

// Eight components of eight lanes, twice, would not fit the registers.
kernel void long_vectors(global float *out, float8 y, int n) {
  float8 x = get_global_id(0);
  for (int i = 0; i < n; i++) { //> uniform loop
    x = mad(y, x, y);
    y = mad(x, y, x);
  }
  out[get_global_id(0)] = y.s0 * y.s3 + y.s7; //> store stride 4
} //> full 4, masked 4
