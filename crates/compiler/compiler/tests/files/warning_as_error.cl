kernel void k(global int *out, global float *in) { out = in; }
// options: -Werror
// log: <source>:1:56: error: incompatible pointer types

// `-Werror` turns a warning into an error.
// This is a compiler test: the build log must hold each `log:` text.
