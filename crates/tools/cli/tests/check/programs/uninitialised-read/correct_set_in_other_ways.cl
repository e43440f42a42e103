// Memory is set by an atomic, a helper, a built-in and a pointer that was stored.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
void fill(int *place, int value) { *place = value; }

kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local atomic_int count;
  local int filled[64], indirect[2][64];
  local float whole[64];
  if (me == 0)
    atomic_store(&count, 0);
  fill(filled + me, id);
  fract(id / 3.0f, whole + me);
  int *rows[2] = {indirect[0], indirect[1]};
  rows[id % 2][me] = rows[1 - id % 2][me] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = atomic_fetch_add(&count, 1) + filled[63 - me] + whole[63 - me] + indirect[1][63 - me];
}
