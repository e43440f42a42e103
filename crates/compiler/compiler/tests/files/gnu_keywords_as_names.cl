// ir: store i32 5,
kernel void k(global int *out) {
  int asm = 2, typeof = 3;
  *out = asm + typeof;
}
