//! Finds the *facts* of each basic block: the integer comparisons whose outcome is known there,
//! because every path to it has branched on them.
//!
//! This is a forward must-analysis, solved with a work list. An edge adds what its branch tested,
//! and where paths join only the common facts remain.
//!
//! A fact's relation is `Until` if a loop's counter differs from a value, and the loop ends once
//! they are equal.

use std::collections::HashMap;

use sluice_abi::footprint::Relation;

use crate::ir::{Block, IntPredicate, Opcode, Value};

/// How the first of two values compares with the second.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fact {
    pub relation: Relation,
    pub operands: [Value; 2],
}

impl Fact {
    /// That an `icmp` has this outcome. `a < b` and `b > a` give the same fact.
    pub fn of(comparison: Value, outcome: bool) -> Self {
        use IntPredicate::*;
        let ([a, b], predicate) =
            ([0, 1].map(|at| comparison.operand(at)), comparison.int_predicate());
        if let LLVMIntEQ | LLVMIntNE = predicate {
            let is_equal = (predicate == LLVMIntEQ) == outcome;
            let relation = if is_equal { Relation::Equal } else { Relation::Unequal };
            return Self { relation, operands: [a, b] };
        }
        let is_less =
            matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntULT | LLVMIntULE) == outcome;
        let or_equal =
            matches!(predicate, LLVMIntSLE | LLVMIntSGE | LLVMIntULE | LLVMIntUGE) == outcome;
        let is_signed = matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE);
        let operands = if is_less { [a, b] } else { [b, a] };
        Self { relation: Relation::Less { or_equal, is_signed }, operands }
    }

    /// Whether it says that an induction variable differs from some value, and the loop repeats
    /// only while that is so.
    fn ends_a_loop(self, known: &HashMap<Block, Vec<Fact>>) -> bool {
        let [counter, _] = self.operands;
        let holds_on_leaving = |from| on_edge(known, from, counter.block()).contains(&self);
        let is_step = |value: Value| value.is_instruction() && value.operands().contains(&counter);
        self.relation == Relation::Unequal
            && counter.is(Opcode::LLVMPHI)
            && counter
                .incoming()
                .into_iter()
                .all(|(value, from)| !is_step(value) || holds_on_leaving(from))
    }
}

/// The facts of each reachable block, the earliest first.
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
    let mark_loop_end = |&fact: &Fact| match fact.ends_a_loop(&known) {
        true => Fact { relation: Relation::Until, ..fact },
        false => fact,
    };
    known.iter().map(|(&block, facts)| (block, facts.iter().map(mark_loop_end).collect())).collect()
}

/// What is known on the way from one block straight to another.
pub fn on_edge(known: &HashMap<Block, Vec<Fact>>, from: Block, to: Block) -> Vec<Fact> {
    let mut facts = known.get(&from).cloned().unwrap_or_default();
    if let Some(side) = from.successors().into_iter().position(|next| next == to) {
        leave(from, side, &mut facts);
    }
    facts
}

/// Adds what follows from `block` going to its successor of this index.
fn leave(block: Block, side: usize, facts: &mut Vec<Fact>) {
    let Some(end) = block.terminator() else { return };
    match end.condition() {
        Some(condition) if end.is(Opcode::LLVMBr) => split(condition, side == 0, facts),
        Some(condition) if side > 0 => {
            let operands = [condition, end.case_value(side)];
            add(Fact { relation: Relation::Equal, operands }, facts);
        }
        _ => {}
    }
}

/// Copies to the phis of `block` what is known of the values that they take from `from`. That
/// bounds the counter of a rotated loop, which is tested once before the loop and then at the end
/// of each iteration.
fn enter(block: Block, from: Block, facts: &mut Vec<Fact>) {
    let phis = block.phis();
    // Any facts about these phis are about their values in the previous iteration.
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

/// Adds what follows from `condition` having this outcome. A true conjunction, or a false
/// disjunction, decides both of its operands.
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
