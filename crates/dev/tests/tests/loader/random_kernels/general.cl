// The skeleton of a random kernel for differential testing of the compiler, of the general kind
// that may use any feature. The generator gives it a name, constants and a random body, which works
// on the variables below. The range is treated as rows, which lie in the dimension `ALONG` and
// follow one another in `ACROSS`. The macros are those of `prelude.cl`; `FINISH` stores a digest of
// the variables.
ATTRIBUTES kernel void NAME(PARAMETERS IMAGES) {
  // CONSTANTS
  local uint tile[256];
  local uint bins[8];
  local uint count;
  local ulong wide;
  local uint boxed[4] ALIGNED;
  uint total = get_global_size(ALONG) * get_global_size(ACROSS);
  int x = get_global_id(ALONG) - get_global_offset(ALONG), y = get_global_id(ACROSS);
  size_t place = y * get_global_size(ALONG) + get_global_id(ALONG) - get_global_offset(ALONG);
  uint id = place;
  global const uchar *bytes = (global const uchar *)in;
  uint v0 = in[id], v1 = x, v2 = u0, v3 = 1, v4 = 2 * id + u1, v5 = y;
  uint4 q = (uint4)(id, u0, v0, 5);
  uint words[8] = {0}, others[4] = {1, 2, 3, u1};
  Record records[3] = {{1, 2, 3}, {4, 5, u0}, {7, 8, id}};
  // BODY
  FINISH
}
