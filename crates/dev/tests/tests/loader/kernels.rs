//! Small kernels that several modules of tests use.

use sluice_tests::{Buffer, Cl, Kernel};

/// A kernel that adds 1 to a new buffer for each of its work-items.
pub fn counter(cl: &Cl) -> (Kernel, Buffer<i32>) {
    let kernel = cl.kernel("kernel void run(global int *count) { atomic_inc(count); }");
    let count = cl.zeroed(1);
    kernel.args(&[&count]);
    (kernel, count)
}

/// A kernel that appends its second argument to a number, as a decimal digit. The number then
/// shows which launches ran, and in what order.
pub fn recorder(cl: &Cl) -> (Kernel, Buffer<i32>) {
    (cl.kernel("kernel void run(global int *n, int digit) { *n = *n * 10 + digit; }"), cl.zeroed(1))
}

/// Kernels that enqueue children without end. One enqueues itself twice. The other goes ever
/// deeper, and each level waits for the next.
pub const RUNAWAYS: [&str; 2] = [
    "void grow(void) {
        for (int i = 0; i < 2; i++)
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1),
                           ^{ grow(); });
    }
    kernel void run(void) { grow(); }",
    "void descend(void) {
        clk_event_t below;
        queue_t queue = get_default_queue();
        enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &below,
                       ^{ descend(); });
        enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &below, NULL, ^{});
        release_event(below);
    }
    kernel void run(void) { descend(); }",
];
