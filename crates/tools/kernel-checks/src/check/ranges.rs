//! The `suspect-range` check: a child kernel whose local size exceeds its global size, which
//! suggests that the arguments of `ndrange_1D` or the like were swapped.
//!
//! Compiled code finds these, since it refuses some ranges before the device sees them. This only
//! writes the report. A *site* is the compiler's number for a place in the source, and `Findings`
//! collects a launch's mistakes for `sluice check`, one for each kind and line.

use sluice_abi::observe::Kind;

use super::findings::{Findings, Report};

pub fn report(site: u32, dimension: u64, global: u64, local: u64, findings: &mut Findings) {
    findings.add(findings.key(Kind::SuspectRange, [site; 2]), 1, |checked| {
        let which =
            if dimension == 0 { String::new() } else { format!(" in dimension {dimension}") };
        Report {
            message: format!(
                "a child's local size, {local}, exceeds its global size, {global}{which}"
            ),
            places: vec![checked.place(site, "the child is enqueued here")],
            help:
                "the order is `ndrange_1D(global, local)`, or `ndrange_1D(offset, global, local)`; \
                   if that is right, pass the smaller of the two, or no local size"
                    .into(),
        }
    });
}
