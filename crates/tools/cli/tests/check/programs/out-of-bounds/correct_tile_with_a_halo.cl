// launch: 128 64
kernel void run(global int *out) {
  local int tile[65];
  size_t own = get_local_id(0);
  tile[own] = out[get_global_id(0)];
  if (own == 63)
    tile[64] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = tile[own] + tile[own + 1];
}
