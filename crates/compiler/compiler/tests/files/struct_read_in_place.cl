// A struct argument that is only read is not copied for each work-item. It is read among the
// kernel's arguments, which are aligned only to 8 bytes, so no load may assume 16. This is a
// compiler test: the LLVM IR must hold no `not ir:` text.

// options: -cl-std=CL2.0
// not ir: alloca %struct.Filter
// not ir: align 16
typedef struct {
  float4 weights[100];
} Filter;
float weigh(Filter filter, size_t index) { return filter.weights[index].y; }
kernel void k(global float *out, Filter filter) { *out = weigh(filter, get_global_id(0)); }
