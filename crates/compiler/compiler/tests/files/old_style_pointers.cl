kernel void k(global int *out, global float *in) { out = in; }
// log: <source>:1:56: warning: incompatible pointer types
