#define LAUNCH(queue) enqueue_kernel(queue, 0, ndrange_1D(1), ^{ out[0] = 1, out[1] = 2; })
kernel void k(global int *out, long handle) { LAUNCH((queue_t)handle); }
// log: warning: this needs `-cl-std=CL2.0` or later
// log: <source>:2:54: warning: a cast to or from `queue_t` is not standard
// ir: @__sluice_enqueue

// With no `-cl-std`, a program may enqueue and may cast an integer to `queue_t`, as NVIDIA's driver
// allows. Each gives a warning. `__sluice_enqueue` is the placeholder that `enqueue_kernel`
// becomes. This is a compiler test: the build log must hold each `log:` text, and the LLVM IR must
// hold each `ir:` text.
