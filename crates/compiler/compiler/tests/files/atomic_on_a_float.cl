// No dialect gives `atomic_add` a `float`, and the error names the function that was written.
// This is a compiler test: the build log must hold each `log:` text.

// log: error: call to 'atomic_add' is ambiguous
kernel void k(global float *x) { atomic_add(x, 1.0f); }
