kernel void k(global int *out, global float *in) { out = in; }
// log: <source>:1:56: warning: incompatible pointer types

// Assigning a pointer of another type is a warning, and not an error.
// This is a compiler test: the build log must hold each `log:` text.
