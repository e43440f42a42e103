//! Tests of the check `suspect-range`, which finds a child kernel's range that is probably a
//! mistake, such as one with its global and local sizes swapped.
//!
//! A *finding* is a problem that the tool `sluice check` reports. Each kernel states those that it
//! must give, in `// found:` comments. In kernels, `Q` is the default queue, `ONE` a range of one
//! work-item, and `ID` the global id. `NOW` and `LATER` are the enqueue flags not to wait and to
//! wait for the parent kernel.

use sluice_abi::observe::Kind;
use sluice_tests::{Cl, Devices, test};

use super::check;

test!(swapped_sizes_are_found.only(Devices::Cpu));
fn swapped_sizes_are_found(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        enqueue_kernel(Q, NOW, ndrange_1D(16, 64), ^{}); // found: a child's local size, 64, exceeds its global size, 16
    }";
    let findings = check(cl, source, 5);
    assert_eq!((findings[0].kind, findings[0].count), (Kind::SuspectRange, 5));
}

test!(a_range_that_is_refused_is_found_too.only(Devices::Cpu));
fn a_range_that_is_refused_is_found_too(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        ndrange_t range = ndrange_1D(out[0] + 64, 1000000);
        enqueue_kernel(Q, NOW, range, ^{}); // found: a child's local size, 1000000, exceeds*
    }";
    check(cl, source, 1);
}

test!(any_dimension_and_any_depth_counts.only(Devices::Cpu));
fn any_dimension_and_any_depth_counts(cl: &Cl) {
    let source = "void tile(void) {
        size_t global_size[] = {64, 4}, local_size[] = {8, 8};
        enqueue_kernel(Q, NOW, ndrange_2D(global_size, local_size), ^{}); // found: *size, 4 in dimension 1
    }
    kernel void run(global int *out) { enqueue_kernel(Q, NOW, ONE, ^{ tile(); }); }";
    check(cl, source, 1);
}

test!(sound_ranges_are_fine.only(Devices::Cpu));
fn sound_ranges_are_fine(cl: &Cl) {
    for range in ["64, 64", "100, 64", "0, 64, 16", "1", "0", "ID + 1, min(ID + 1, 4ul)"] {
        let call = format!("enqueue_kernel(Q, NOW, ndrange_1D({range}), ^{{}});");
        check(cl, &format!("kernel void run(global int *out) {{ {call} }}"), 8);
    }
}
