// A test of the CPU's vectoriser, which puts one work-item in each SIMD lane: the strides that it
// finds for addresses.
//
// The comments that start with `//>` are what it must report, in order. A stride is the bytes
// between neighbouring work-items' addresses, and is `checked` if it is tested at run time.
// `anywhere` means that there is no constant stride. `full` and `masked` are the vector widths of
// the code for whole vectors and for the remainder.

kernel void sure(global const int *in, global const uchar *bytes, global int *out, int n) {
  int i = get_global_id(0);
  int sum = in[i + n];         //> load stride 4
  sum += in[n - i];            //> load stride -4
  sum += bytes[3 * i];         //> load stride 3
  sum += in[get_global_id(1)]; //> load stride 0
  sum += in[i * n];            //> load anywhere
  out[i] = sum;                //> store stride 4
} //> full 16, masked 8

kernel void guessed(global const int *in, global int *out, uint n) {
  uint i = get_global_id(0);
  int sum = in[i + n];                     //> load stride 4, checked
  sum += in[i % n];                        //> load stride 4, checked
  sum += in[i / n];                        //> load stride 0, checked
  sum += in[(uchar)i];                     //> load stride 4, checked
  sum += in[clamp((int)i - 1, 0, (int)n)]; //> load stride 4, checked
  sum += in[i & n];                        //> load stride 4, checked
  sum += in[i ^ n];                        //> load stride 4, checked
  sum += in[i >> n];                       //> load stride 0, checked
  sum += in[i % 3];                        //> load anywhere
  out[i] = sum;                            //> store stride 4
} //> full 16, masked 8

kernel void signed_division(global const int *in, global int *out, int n) {
  int i = get_global_id(0);
  int sum = in[i % n]; //> load stride 4, checked
  sum += in[i / n];    //> load stride 0, checked
  out[i] = sum;        //> store stride 4
} //> full 16, masked 8
