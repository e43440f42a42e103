// The skeleton of a random kernel for differential testing of the compiler, of the small kind that
// suits the GPU's thread coarsening. Its groups have 64 work-items. The generator gives it a name,
// constants and a random body. `PARAMETERS`, from `prelude.cl`, declares the buffers `in` and `out`
// and the number `u1`, among others.
kernel void NAME(PARAMETERS) {
  // CONSTANTS
  local uint tile[64];
  uint total = get_global_size(0) * get_global_size(1), u = u1 % 4;
  uint x = get_global_id(0), y = ASKS_FOR_ROW ? get_global_id(1) : x / 9;
  uint id = get_global_id(1) * get_global_size(0) + x, v = x ^ y, w = u;
  // BODY
  out[id] += v * 7 + w + in[id];
}
