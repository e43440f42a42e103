// launch: 1024 64
// error[out-of-bounds]: write past the end of `out`, which has 1000 elements
// count: 24
kernel void run(global int *out) {
  out[get_global_id(0)] = 1;
  // ^ writes element 1000
}
