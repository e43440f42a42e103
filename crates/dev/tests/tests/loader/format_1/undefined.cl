// The source of `undefined.bin`, a stored program binary built with `-cl-std=CL2.0`. Its bitcode
// still has Clang's `noundef`, `nsw`, poison and type-based aliasing rules, under which LLVM would
// take this kernel to have undefined behaviour. Sluice must remove them when it loads the binary.

int cell(float x) { return clamp(convert_int(x), 0, 7); }

int overwritten(global int *whole, global float *real) {
  *whole = 1, *real = 2;
  return *whole;
}

kernel void run(global int *out) {
  int me = get_local_id(0), ticket;
  if (me == 0)
    ticket = atomic_inc(out);
  ticket = work_group_broadcast(ticket, 0);
  if (me == 0) {
    out[8 + cell(1e10f)] = 1;
    out[1] = overwritten(out + 1, (global float *)(out + 1 + ticket));
  }
  if (me == 1)
    out[2] = ((int)get_local_size(0) & 255) * 1103515245 < 0;
}
