kernel void k(global int *out) { *out = missing; }
// log: <source>:1:41: error: use of undeclared identifier 'missing'
