//! The comparisons whose outcome is known in each block.

use std::collections::HashMap;

use crate::ir::{Block, Opcode, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fact {
    /// An `icmp`, and its outcome.
    Comparison(Value, bool),
    /// What a switch decides on, and the value that it has.
    Case(Value, Value),
}

impl Fact {
    pub fn operands(self) -> [Value; 2] {
        match self {
            Self::Comparison(comparison, _) => [0, 1].map(|index| comparison.operand(index)),
            Self::Case(condition, value) => [condition, value],
        }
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
        Some(condition) if side > 0 => add(Fact::Case(condition, end.case_value(side)), facts),
        _ => {}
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
        Some(Opcode::LLVMICmp) => return add(Fact::Comparison(condition, outcome), facts),
        Some(Opcode::LLVMAnd) if outcome => [0, 1],
        Some(Opcode::LLVMOr) if !outcome => [0, 1],
        Some(Opcode::LLVMSelect) if outcome && operand(2).is_zero() => [0, 1],
        Some(Opcode::LLVMSelect) if !outcome && operand(1) == Value::bool(true) => [0, 2],
        _ => return,
    };
    both.into_iter().for_each(|index| split(operand(index), outcome, facts));
}
