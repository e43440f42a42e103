// A test of the CPU's vectoriser, which puts one work-item in each SIMD lane: the layout of private
// arrays in vector code.
//
// The comments that start with `//>` are what it must report, in order. A stride is the bytes
// between neighbouring work-items' addresses. `full` and `masked` are the vector widths of the code
// for whole vectors and for the remainder.

// Lanes with the same index touch neighbouring words.
kernel void interleaved(global int *out, int from, int to) {
  int i = get_global_id(0), words[100];
  words[to] = i;        //> store stride 4
  out[i] = words[from]; //> load stride 4
                        //> store stride 4
} //> full 16, masked 8

// The array's address is first needed in a loop that lanes leave at different times. It is the same
// in every iteration, so the accesses after the loop are still wide.
kernel void after_a_divergent_loop(global int *out, int from, int to) {
  int i = get_global_id(0), words[100], at = from;
  do {             //> divergent loop
    words[at] = i; //> store stride 4
  } while (at++ < i); //> divergent branch
  out[i] = words[to]; //> load stride 4
                      //> store stride 4
} //> full 16, masked 8

kernel void too_large(global int *out, int from, int to) {
  int i = get_global_id(0), words[100000];
  words[to] = i;        //> store stride 4
  out[i] = words[from]; //> load stride 4
                        //> store stride 4
} //> scalar: its private arrays are too large
