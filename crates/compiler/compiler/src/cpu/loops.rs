//! Gives a function's loops the form that the vectoriser takes: each has one entry and one back
//! edge, and passes its values on through phis at its exits.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A loop's nodes are numbered from its `header` to its `end`.

use std::collections::HashMap;

use super::analysis::{Cfg, Node};
use super::target::Target;
use crate::ir::{Builder, Opcode, Value};

/// The most instructions that are copied to rematerialise one value.
const MOST_COPIED: usize = 16;

/// Normalises the loops of `function`, and returns its control-flow graph.
pub fn normalise(target: &Target, function: Value) -> Cfg {
    target.run(function, "loop-simplify,lcssa");
    let cfg = Cfg::of(function).unwrap_or_else(|| {
        // A loop has several entries, as after a `goto` into it. It gets a new header, which
        // branches to the one that is wanted.
        target.run(function, "lower-switch,fix-irreducible,loop-simplify,lcssa");
        Cfg::of(function).expect("every loop has one entry")
    });
    rematerialise_invariants(&cfg);
    cfg
}

/// Computes again, after a loop, the loop-invariant indices and addresses that it passes on.
///
/// Common-subexpression elimination makes later code reuse what a loop has computed. But if lanes
/// leave the loop at different times, divergence analysis takes each phi at its exit to vary. One
/// such address, as of a private array, would turn every later access into a gather or a scatter.
fn rematerialise_invariants(cfg: &Cfg) {
    for exit in cfg.nodes() {
        let Some(block) = cfg.block(exit) else { continue };
        for phi in block.phis() {
            let (value, mut needed) = (phi.operand(0), Vec::new());
            if phi.operands().iter().any(|&other| other != value)
                || !is_left_behind(cfg, value, exit)
                || !collect_invariant(cfg, value, exit, &mut needed, MOST_COPIED)
            {
                continue;
            }
            let builder = Builder::before(block.instructions()[block.phis().len()]);
            let mut copies = HashMap::new();
            for original in needed {
                let copy = builder.insert(original.copy());
                for (index, operand) in original.operands().into_iter().enumerate() {
                    copy.set_operand(index, copies.get(&operand).copied().unwrap_or(operand));
                }
                copies.insert(original, copy);
            }
            phi.replace_with(copies[&value]);
        }
    }
}

/// Whether `value` is computed in a loop that `exit` is outside of.
fn is_left_behind(cfg: &Cfg, value: Value, exit: Node) -> bool {
    let node = value.is_instruction().then(|| cfg.node(value.block())).flatten();
    let innermost = node.and_then(|node| cfg.enclosing_loops(node).next());
    innermost.is_some_and(|around| exit > around.end)
}

/// Whether `value` is plain arithmetic on what is available at `exit`, at most `depth` operations
/// deep. It adds the instructions that must be copied there to `needed`, operands first.
fn collect_invariant(
    cfg: &Cfg,
    value: Value,
    exit: Node,
    needed: &mut Vec<Value>,
    depth: usize,
) -> bool {
    use Opcode::*;
    if !is_left_behind(cfg, value, exit) || needed.contains(&value) {
        return true;
    }
    let is_arithmetic = matches!(
        value.opcode(),
        Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr)
            | Some(LLVMSExt | LLVMZExt | LLVMTrunc | LLVMPtrToInt | LLVMGetElementPtr)
    );
    let is_invariant = is_arithmetic
        && depth > 0
        && value.operands().iter().all(|&it| collect_invariant(cfg, it, exit, needed, depth - 1));
    needed.push(value);
    is_invariant && needed.len() <= MOST_COPIED
}
