//! The comparisons whose outcome is known in each block.

use std::collections::HashMap;

use crate::ir::{Block, IntPredicate, Opcode, Value};

/// A comparison of two values, and how it came out.
#[derive(Clone, Copy, PartialEq)]
pub struct Fact {
    pub predicate: IntPredicate,
    pub operands: [Value; 2],
    pub outcome: bool,
}

impl Fact {
    /// That an `icmp` has this outcome.
    pub fn of(comparison: Value, outcome: bool) -> Self {
        let operands = [0, 1].map(|index| comparison.operand(index));
        Self { predicate: comparison.int_predicate(), operands, outcome }
    }
}

/// For each block that can be reached, what every way to it has decided, the earliest first.
pub fn by_block(function: Value) -> HashMap<Block, Vec<Fact>> {
    let mut known = HashMap::from([(function.entry_block(), Vec::new())]);
    let mut changed = vec![function.entry_block()];
    while let Some(block) = changed.pop() {
        for (side, next) in block.successors().into_iter().enumerate() {
            let mut facts = known[&block].clone();
            leave(block, side, &mut facts);
            enter(next, block, &mut facts);
            let common = match known.get(&next) {
                Some(old) if old.iter().all(|fact| facts.contains(fact)) => continue,
                Some(old) => old.iter().copied().filter(|fact| facts.contains(fact)).collect(),
                None => facts,
            };
            known.insert(next, common);
            changed.push(next);
        }
    }
    known
}

/// Adds what follows from `block` going to its successor of this index.
pub fn leave(block: Block, side: usize, facts: &mut Vec<Fact>) {
    let Some(end) = block.terminator() else { return };
    match end.condition() {
        Some(condition) if end.is(Opcode::LLVMBr) => split(condition, side == 0, facts),
        Some(condition) if side > 0 => {
            let operands = [condition, end.case_value(side)];
            add(Fact { predicate: IntPredicate::LLVMIntEQ, operands, outcome: true }, facts);
        }
        _ => {}
    }
}

/// Has the phis of `block` inherit what is known of the values that they take from `from`. That
/// bounds the counter of a loop that is tested once ahead of it, and then at the end of each turn.
fn enter(block: Block, from: Block, facts: &mut Vec<Fact>) {
    let phis: Vec<_> =
        block.instructions().into_iter().filter(|it| it.is(Opcode::LLVMPHI)).collect();
    // What was known of a phi is of its last turn.
    facts.retain(|fact| !fact.operands.iter().any(|operand| phis.contains(operand)));
    let known = facts.clone();
    for phi in phis {
        let taken = phi.incoming().into_iter().find(|&(_, source)| source == from);
        let Some((value, _)) = taken.filter(|(value, _)| value.is_instruction()) else { continue };
        for fact in known.iter().filter(|fact| fact.operands.contains(&value)) {
            let operands =
                fact.operands.map(|operand| if operand == value { phi } else { operand });
            add(Fact { operands, ..*fact }, facts);
        }
    }
}

fn add(fact: Fact, facts: &mut Vec<Fact>) {
    if !facts.contains(&fact) {
        facts.push(fact);
    }
}

/// Adds what follows from `condition` having this outcome.
pub fn split(condition: Value, outcome: bool, facts: &mut Vec<Fact>) {
    let operand = |index| condition.operand(index);
    let both = match condition.opcode() {
        Some(Opcode::LLVMICmp) => return add(Fact::of(condition, outcome), facts),
        Some(Opcode::LLVMAnd) if outcome => [0, 1],
        Some(Opcode::LLVMOr) if !outcome => [0, 1],
        Some(Opcode::LLVMSelect) if outcome && operand(2).is_zero() => [0, 1],
        Some(Opcode::LLVMSelect) if !outcome && operand(1) == Value::bool(true) => [0, 2],
        _ => return,
    };
    both.into_iter().for_each(|index| split(operand(index), outcome, facts));
}
