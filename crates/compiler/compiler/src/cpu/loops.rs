//! Gives a function's loops the form that the vectoriser takes: each has one entry and one back
//! edge, and passes its values on through phis at its exits.

use super::analysis::Cfg;
use super::target::Target;
use crate::ir::Value;

/// Normalises the loops of `function`, and returns its control-flow graph.
pub fn normalise(target: &Target, function: Value) -> Cfg {
    target.run(function, "loop-simplify,lcssa");
    Cfg::of(function).unwrap_or_else(|| {
        // A loop has several entries, as after a `goto` into it. It gets a new header, which
        // branches to the one that is wanted.
        target.run(function, "lower-switch,fix-irreducible,loop-simplify,lcssa");
        Cfg::of(function).expect("every loop has one entry")
    })
}
