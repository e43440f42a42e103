// A test kernel with inline PTX assembly, as programs write it for NVIDIA's compiler. It uses each
// kind of operand constraint.
kernel void run(global long *out) {
  int sum;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(sum) : "l"(out) : "memory");
  asm("add.s32 %0, %0, %1;" : "+r"(sum) : "n"(12));
  out[1] = sum;

  ushort narrow;
  asm("add.u16 %0, %1, 2;" : "=h"(narrow) : "h"((ushort)3));
  out[2] = narrow;

  ulong wide;
  asm("mov.b64 %0, {%1, %2};" : "=l"(wide) : "r"(0), "r"(256));
  out[3] = wide;

  float single;
  double twice;
  asm("mul.f32 %0, %2, %2;\n\t"
      "add.f64 %1, %3, %3;"
      : "=&f"(single), "=d"(twice)
      : "f"(2.5f), "d"(3.5));
  out[4] = single, out[5] = twice;

  int is_first;
  asm volatile("{ .reg .pred p; .reg .u32 lane; mov.u32 lane, %%laneid;"
               "  setp.eq.u32 p, lane, 0; selp.s32 %0, 1, 0, p; }"
               : "=r"(is_first));
  asm volatile("membar.gl;");
  out[6] = is_first;
}
