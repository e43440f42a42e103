kernel void k(global int *out) { *out = missing; }
// log: <source>:1:41: error: use of undeclared identifier 'missing'

// An error is reported with its line and column.
// This is a compiler test: the build log must hold each `log:` text.
