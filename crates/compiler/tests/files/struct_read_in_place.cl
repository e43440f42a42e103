// not ir: alloca
typedef struct {
  float weights[100];
} Filter;
kernel void k(global float *out, Filter filter) { *out = filter.weights[get_global_id(0)]; }
