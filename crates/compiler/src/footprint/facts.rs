//! The comparisons whose outcome is known in each block.

use std::collections::HashMap;

use crate::ir::{Block, Opcode, Value};

/// An `icmp`, and its outcome.
pub type Fact = (Value, bool);

/// For each block that can be reached, what every way to it has decided, the earliest first.
pub fn by_block(function: Value) -> HashMap<Block, Vec<Fact>> {
    let mut known = HashMap::from([(function.entry_block(), Vec::new())]);
    let mut changed = vec![function.entry_block()];
    while let Some(block) = changed.pop() {
        let branch = block.terminator().filter(|it| it.is(Opcode::LLVMBr));
        for (side, next) in block.successors().into_iter().enumerate() {
            let mut facts = known[&block].clone();
            if let Some(condition) = branch.and_then(Value::condition) {
                split(condition, side == 0, &mut facts);
            }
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

/// Adds what follows from `condition` having this outcome.
fn split(condition: Value, outcome: bool, facts: &mut Vec<Fact>) {
    let operand = |index| condition.operand(index);
    let both = match condition.opcode() {
        Some(Opcode::LLVMICmp) if !facts.contains(&(condition, outcome)) => {
            return facts.push((condition, outcome));
        }
        Some(Opcode::LLVMAnd) if outcome => [0, 1],
        Some(Opcode::LLVMOr) if !outcome => [0, 1],
        Some(Opcode::LLVMSelect) if outcome && operand(2).is_zero() => [0, 1],
        Some(Opcode::LLVMSelect) if !outcome && operand(1) == Value::bool(true) => [0, 2],
        _ => return,
    };
    both.into_iter().for_each(|index| split(operand(index), outcome, facts));
}
