// OpenCL C 2.0 would refuse the call of `first`.
// log: warning: this needs `-cl-std=CL2.0` or later
int first(private int *values) { return *values; }
int twice(int *values) { return 2 * first(values); }
kernel void k(global int *out) {
  int own = *out;
  *out = work_group_reduce_add(twice(&own));
}
