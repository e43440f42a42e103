// ir: store i32 1,
int one(void) { return 1; }
int other_name(void) __attribute__((alias("one")));
kernel void k(global int *out) { *out = other_name(); }
