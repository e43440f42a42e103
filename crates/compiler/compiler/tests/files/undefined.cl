// Each undefined function and variable is reported, with the function that uses it.
// This is a compiler test: the build log must hold each `log:` text.

// log: error: `f`, used in `helper`, is declared but not defined
// log: error: `table`, used in `k`, is declared but not defined
extern constant int table[];
int f(void);
int helper(void) { return f(); }
kernel void k(global int *out) { *out = helper() + table[*out]; }
