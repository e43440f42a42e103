// A test of the CPU's vectoriser, which puts one work-item in each SIMD lane: divergence analysis.
//
// The comments that start with `//>` are what it must report, in order. A stride is the bytes
// between neighbouring work-items' addresses, and `anywhere` means that it is not constant. `full`
// and `masked` are the vector widths of the code for whole vectors and for the remainder.

// The counter is uniform inside the loop, and varies after it.
kernel void leaves_apart(global const int *in, global int *out) {
  int i = get_global_id(0), n = 0;
  do { //> divergent loop
  } while (in[n++] < i); //> load stride 0
                         //> divergent branch
  out[n] = 1; //> store anywhere
} //> full 16, masked 8

// Each side gives a uniform index, but work-items take different sides, so the index varies after.
kernel void joins(global int *in, global int *out, int a, int b) {
  int i = get_global_id(0), index = a;
  if (i < 5)          //> divergent branch
    index = in[b];    //> load stride 0
  out[i] = in[index]; //> load anywhere
                      //> store stride 4
} //> full 16, masked 8

// A divergent branch inside a loop does not make the loop divergent.
kernel void meets_again(global int *out, int rows) {
  int i = get_global_id(0);
  for (int row = 0; row < rows; row++) //> uniform loop
    if (i > row)                       //> divergent branch
      out[row * 100 + i] = 1;          //> store stride 4
} //> full 16, masked 8
