// With no `-cl-std`, a newer built-in gives only a warning, and a real error is still reported.
// This is a compiler test: the build log must hold each `log:` text.

// log: warning: this needs `-cl-std=CL2.0` or later
// log: error: use of undeclared identifier 'missing'
kernel void k(global int *out) {
  out[0] = work_group_reduce_add(1);
  out[1] = missing;
}
