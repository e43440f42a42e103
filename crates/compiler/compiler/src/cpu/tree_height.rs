//! Tree-height reduction of integer sums: the terms that are ready first are added first, so that
//! the last to be ready passes through only one addition. A chain of `xor` counts as a sum, since
//! that is addition with no carries.
//!
//! The rounds of a hash or a cipher form one long chain of dependent operations, and run at the pace
//! of its latency. Both operations are associative, so no result changes.

use std::collections::HashMap;

use super::target::Target;
use crate::ir::{Block, Builder, Linkage, Opcode, Value};

/// The processor overlaps shorter chains with whatever follows them.
const LONG_CHAIN: u32 = 32;

/// For each instruction of a block, how many operations lie on the longest path to it there.
type Depths = HashMap<Value, u32>;

/// Reorders the sums that lie on long chains in `function`. No pass may follow, since those prefer
/// to add constants last.
pub fn reduce(target: &Target, function: Value) {
    function.blocks().into_iter().for_each(|block| reduce_in(target, block));
}

fn reduce_in(target: &Target, block: Block) {
    let mut depths = Depths::new();
    for mut found in block.instructions().into_iter().filter(|it| !it.is(Opcode::LLVMPHI)) {
        let deepest = found.operands().iter().filter_map(|it| depths.get(it)).max().copied();
        let mut depth = deepest.unwrap_or(0) + 1;
        if depth > LONG_CHAIN && is_sum(found) && !is_partial_sum(found) {
            (found, depth) = reorder(target, found, &mut depths).unwrap_or((found, depth));
        }
        depths.insert(found, depth);
    }
}

fn is_sum(value: Value) -> bool {
    // Scalar additions are left to the code generator, which merges them into `lea`.
    value.is(Opcode::LLVMAdd) && value.ty().is_vector()
        || value.is(Opcode::LLVMXor) && !value.operand(1).is_constant()
}

/// Whether `value` is a sum that only a larger sum in its block uses.
fn is_partial_sum(value: Value) -> bool {
    let is_larger = |user: Value| {
        is_sum(user) && user.opcode() == value.opcode() && user.block() == value.block()
    };
    is_sum(value) && matches!(value.users()[..], [user] if is_larger(user))
}

/// Replaces the sum at `root`, if it has more than two terms. Gives the new one and its depth.
fn reorder(target: &Target, root: Value, depths: &mut Depths) -> Option<(Value, u32)> {
    let (mut work, mut partial, mut terms) = (root.operands(), Vec::new(), Vec::new());
    while let Some(value) = work.pop() {
        if is_partial_sum(value) && value.block() == root.block() {
            work.extend(value.operands());
            partial.push(value);
        } else {
            terms.push((value, depths.get(&value).copied().unwrap_or(0)));
        }
    }
    if partial.is_empty() {
        return None;
    }
    let (builder, opcode) = (Builder::before(root), root.opcode()?);
    terms.iter_mut().for_each(|(term, _)| *term = hide_constant(target, &builder, *term));
    // As in Huffman's algorithm, the two shallowest are joined until one is left.
    while let [_, _, ..] = terms[..] {
        terms.sort_by_key(|&(_, depth)| depth);
        let ((left, _), (right, depth)) = (terms.remove(0), terms.remove(0));
        terms.push((builder.binary(opcode, left, right), depth + 1));
    }
    root.replace_with(terms[0].0);
    for value in partial {
        depths.remove(&value);
        value.erase();
    }
    Some(terms[0])
}

/// Loads `term` from a variable if it is one constant in every lane. LLVM's code generator would
/// load it too, but only after moving it to the end of the sum.
fn hide_constant(target: &Target, builder: &Builder, term: Value) -> Value {
    let is_vector = term.is_constant() && term.ty().is_vector();
    let element = is_vector.then(|| term.const_element(0)?.as_int()).flatten();
    let Some(element) = element.filter(|&it| term == term.ty().const_int(it)) else { return term };
    let ty = term.ty().element();
    let variable = target.module.add_variable("sluice.term", ty, 0);
    variable.set_linkage(Linkage::LLVMPrivateLinkage);
    variable.set_initializer(ty.const_int(element));
    builder.splat(builder.load(ty, variable, 1), term.ty().lanes())
}
