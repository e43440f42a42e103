//! Small kernels that several modules use.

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
