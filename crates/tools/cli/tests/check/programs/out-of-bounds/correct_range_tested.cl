// launch: 1024 64
kernel void run(global int *out) {
  if (get_global_id(0) < 1000)
    out[get_global_id(0)] = 1;
}
