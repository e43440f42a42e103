// launch: 128 64
// error[out-of-bounds]: read past the end of `tile`, which has 64 elements
// count: 2
kernel void run(global int *out) {
  local int tile[64];
  size_t own = get_local_id(0);
  tile[own] = out[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = tile[own] + tile[own + 1];
  // ^ reads element 64
}
