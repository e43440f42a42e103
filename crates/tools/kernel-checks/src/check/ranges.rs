//! `suspect-range`. Compiled code finds these, since it refuses some ranges by itself.

use sluice_abi::observe::Kind;

use super::findings::{Findings, Report};

pub fn report(site: u32, dimension: u64, global: u64, local: u64, findings: &mut Findings) {
    findings.add(findings.mistake(Kind::SuspectRange, [site; 2]), 1, |checked| {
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
