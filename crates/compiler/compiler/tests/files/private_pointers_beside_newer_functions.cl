// With no `-cl-std`, a program may call newer built-ins and keep OpenCL C 1.2's rule that plain
// pointers are private.
// This is a compiler test: the build log must hold each `log:` text.

// OpenCL C 2.0 would refuse the call of `first`.
// log: warning: this needs `-cl-std=CL2.0` or later
int first(private int *values) { return *values; }
int twice(int *values) { return 2 * first(values); }
kernel void k(global int *out) {
  int own = *out;
  *out = work_group_reduce_add(twice(&own));
}
