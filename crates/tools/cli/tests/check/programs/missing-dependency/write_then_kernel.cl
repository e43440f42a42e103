kernel void run(global int *in, global int *out) {
  size_t i = get_global_id(0);
  int value = in[i];
  // ^ it reads them here
  out[i] = value;
}
