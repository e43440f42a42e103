//! What the vectoriser makes of a program, in words.

use sluice_abi::compile::Simd;

use super::analysed::Analysed;
use super::analysis::{Linear, Shape};
use super::plan::Plan;
use super::target::Target;
use super::{direction, prepare, variants};
use crate::ir::Opcode;
use crate::{Lowered, LoweredKernel, Result};

/// For each kernel in turn, a line for each access to memory, loop and divergent branch, and then
/// one with its widths or with why it is scalar.
pub fn explain(Lowered { module, kernels }: Lowered, simd: Simd) -> Result<Vec<String>> {
    let target = Target::new(&module, simd)?;
    let mut lines = Vec::new();
    for LoweredKernel { item, mut kernel } in kernels {
        prepare::prepare(&target, item, &mut kernel)?;
        direction::choose(&target, item, &mut kernel);
        let plan =
            variants::plan(&target, item, &kernel, None, |found| describe(found, &mut lines));
        lines.push(match plan {
            Ok(Plan { full, masked, .. }) => {
                let named = [("full", full), ("masked", masked)];
                let widths =
                    named.iter().filter_map(|(name, width)| Some(format!("{name} {}", (*width)?)));
                widths.collect::<Vec<_>>().join(", ")
            }
            Err(refusal) => format!("scalar: {refusal}"),
        });
    }
    Ok(lines)
}

fn describe(Analysed { flow, spread }: &Analysed, lines: &mut Vec<String>) {
    for node in flow.nodes() {
        if let Some(looped) = flow.loop_at(node).filter(|looped| looped.header == node) {
            lines.push(format!(
                "{} loop",
                if spread.parts(looped.end) { "divergent" } else { "uniform" }
            ));
        }
        let Some(block) = flow.block(node) else { continue };
        for access in block.instructions() {
            let is_argument = access.is_invariant();
            let Some(pointer) = access.address().filter(|_| !is_argument) else { continue };
            let verb = match access.opcode() {
                Some(Opcode::LLVMLoad) => "load",
                Some(Opcode::LLVMStore) => "store",
                _ => "atomic",
            };
            lines.push(match spread.shape(pointer) {
                Shape::Varying => format!("{verb} anywhere"),
                Shape::Linear(Linear { stride, guessed, .. }) => {
                    format!("{verb} stride {stride}{}", if guessed { ", checked" } else { "" })
                }
            });
        }
        lines.extend(spread.parts(node).then(|| "divergent branch".to_owned()));
    }
}
