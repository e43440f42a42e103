// All work-items store one value, and some then read it.
//
// For the test runner: `launch` gives the global and local size. There must be no finding.

// launch: 256 64
// unchecked: nothing
kernel void run(global int *out) {
  int id = get_global_id(0), me = get_local_id(0);
  local int size;
  size = get_local_size(0);
  out[700 + me] = size;
  out[999] = 1;
  ((global int4 *)out)[200] = (int4)(1, 2, 3, 4);
  vstore3((float3)(1, 2, 3), 0, (global float *)out + 900);
  vstore4((int4)(0, 1, 2, 3) + id, 0, out + 400 + id);
  if (me == 0)
    out[998] = 2;
  barrier(CLK_GLOBAL_MEM_FENCE);
  out[id] = size + out[999] + out[998];
}
