kernel void k(global int *out, global float *in) { out = in; }
// options: -Werror
// log: <source>:1:56: error: incompatible pointer types
