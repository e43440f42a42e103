//! Describes in words what the vectoriser finds in a program: each access's stride, each divergent
//! branch and loop, and the chosen widths. The tests in `tests/vectoriser` compare this with the
//! comments in their kernels.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A `full` width is that of the code for whole SIMD vectors of work-items, and a `masked` one that
//! of the code for those left over. A speculative stride is only likely, and is checked at run
//! time.

use sluice_abi::compile::Simd;

use super::analysis::{Linear, Pattern, Shape};
use super::legality::Analysis;
use super::plan::Plan;
use super::target::Target;
use super::widen::Cover;
use super::{interchange, prepare, spin_waits, versions};
use crate::ir::{Layout, Opcode};
use crate::{Lowered, LoweredKernel, Result};

/// For each kernel in turn, a line for each access to memory, loop and divergent branch, and then
/// one with its widths or with why it is scalar.
pub fn explain(Lowered { module, kernels }: Lowered, simd: Simd) -> Result<Vec<String>> {
    let target = Target::new(&module, simd)?;
    let mut lines = Vec::new();
    for LoweredKernel { item, mut kernel } in kernels {
        prepare::prepare(&target, item, &mut kernel)?;
        spin_waits::prepare(&target, item, &mut kernel);
        interchange::choose(&target, item, &mut kernel);
        let plan = versions::plan(&target, item, &kernel, None, |found| {
            describe(found, target.layout, &mut lines)
        });
        lines.push(match plan {
            Ok(Plan { full, masked, .. }) => {
                let named = [("full", full), ("masked", masked)];
                let widths =
                    named.iter().filter_map(|(name, width)| Some(format!("{name} {}", (*width)?)));
                widths.collect::<Vec<_>>().join(", ")
            }
            Err(scalar_reason) => format!("scalar: {scalar_reason}"),
        });
    }
    Ok(lines)
}

fn describe(Analysis { cfg, divergence }: &Analysis, layout: Layout, lines: &mut Vec<String>) {
    for node in cfg.nodes() {
        if let Some(looped) = cfg.loop_at(node).filter(|looped| looped.header == node) {
            lines.push(format!(
                "{} loop",
                if divergence.is_divergent(looped.end) { "divergent" } else { "uniform" }
            ));
        }
        let Some(block) = cfg.block(node) else { continue };
        for access in block.instructions() {
            let is_argument = access.is_invariant();
            let Some(pointer) = access.address().filter(|_| !is_argument) else { continue };
            let verb = match access.opcode() {
                Some(Opcode::LLVMLoad) => "load",
                Some(Opcode::LLVMStore) => "store",
                _ => "atomic",
            };
            lines.push(match divergence.shape(pointer) {
                Shape::Varying => match divergence.pattern(pointer).map(Pattern::stride) {
                    Some(Some(stride)) => format!("{verb} stride {stride}, predicted"),
                    _ => match Cover::of(access, divergence, layout) {
                        Some(cover) => format!("{verb} in {} pieces, predicted", cover.count()),
                        None => format!("{verb} anywhere"),
                    },
                },
                Shape::Linear(Linear { stride, is_speculative, .. }) => {
                    format!(
                        "{verb} stride {stride}{}",
                        if is_speculative { ", checked" } else { "" }
                    )
                }
            });
        }
        lines.extend(divergence.is_divergent(node).then(|| "divergent branch".to_owned()));
    }
}
