// Mutual recursion is a build error.
// This is a compiler test: the build log must hold each `log:` text.

// log: error: `even` is recursive
int odd(int n);
int even(int n) { return n ? odd(n - 1) : 1; }
int odd(int n) { return n ? even(n - 1) : 0; }
kernel void k(global int *out) { *out = even(*out); }
