//! Rewrites scalar code into the form that vectorises best, with one work-item in each SIMD lane.

use super::legality::Analysis;
use super::target::Target;
use super::{bundle, triples};
use crate::ir::Value;
use crate::vectorised::ScalarReason;

/// Splits the short vectors of `function` into components if that suits it, and merges neighbouring
/// accesses. `analyse` gives its analyses as it then is.
pub fn reshape(
    target: &Target,
    function: Value,
    analyse: impl Fn() -> Result<Analysis, ScalarReason>,
) -> Result<(), ScalarReason> {
    // A store on both sides of a branch becomes one with no mask.
    target.run(function, "mldst-motion<split-footer-bb>,simplifycfg,instcombine");
    triples::split(function, target.layout);
    let mut analysis = analyse()?;
    if analysis.prefers_components() {
        target.run(function, "scalarizer,early-cse,adce");
        analysis = analyse()?;
    }
    if bundle::unroll_row_scans(target, function, &analysis) {
        analysis = analyse()?;
    }
    bundle::merge(target, &analysis);
    Ok(())
}
