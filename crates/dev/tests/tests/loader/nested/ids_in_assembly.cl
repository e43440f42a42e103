// Children compare the ids that inline PTX reads with OpenCL C's. They count themselves in
// `out[0]`, and the values that differ in `out[1]`.

#define READ(name)                                                                                 \
  ({                                                                                               \
    uint value;                                                                                    \
    asm("mov.u32 %0, %%" name ";" : "=r"(value));                                                  \
    value;                                                                                         \
  })

#define COUNT_WRONG(axis, dim)                                                                     \
  ((READ("tid." axis) != get_local_id(dim)) + (READ("ntid." axis) != get_local_size(dim)) +        \
   (READ("ctaid." axis) != get_group_id(dim)) + (READ("nctaid." axis) != get_num_groups(dim)))

uint position(uint offset) {
  asm volatile("{ .reg .u32 group, size, id; mov.u32 group, %%ctaid.y; mov.u32 size, %%ntid.y;"
               "mov.u32 id, %%tid.y; mad.lo.u32 id, group, size, id; add.u32 %0, %0, id; }"
               : "+r"(offset)
               :
               : "memory");
  return offset;
}

kernel void run(global int *out) {
  size_t size[] = {50, 6, 4}, group[] = {16, 3, 2};
  enqueue_kernel(get_default_queue(), 0, ndrange_3D(size, group), ^{
    ushort narrow;
    uint x, y, z, w;
    asm("mov.u16 %0, %%tid.x;" : "=h"(narrow));
    asm("mov.v4.u32 {%0, %1, %2, %3}, %%ctaid;" : "=r"(x), "=r"(y), "=r"(z), "=r"(w));
    int wrong = COUNT_WRONG("x", 0) + COUNT_WRONG("y", 1) + COUNT_WRONG("z", 2);
    wrong += narrow != get_local_id(0);
    wrong += x != get_group_id(0) || y != get_group_id(1) || z != get_group_id(2) || w != 0;
    atomic_inc(out);
    atomic_add(out + 1, wrong);
  });
  enqueue_kernel(get_default_queue(), 0, ndrange_3D(size, group), ^{
    atomic_inc(out);
    atomic_add(out + 1, position(7) != 7 + get_global_id(1));
  });
  atomic_add(out + 1, position(7) != 7);
}
