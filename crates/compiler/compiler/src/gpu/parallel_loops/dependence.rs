//! Dependence analysis: proves that no iteration of a loop depends on another.
//!
//! No value may pass between iterations or out of the loop, but for induction variables. Every
//! access to an object that the loop writes must be at one affine address plus a constant, and those
//! of one iteration must lie closer together than that address moves. This is the strong SIV test.

use std::collections::HashMap;

use super::effects::{Effect, Object, Objects};
use crate::address::{Address, Extension, Term};
use crate::induction::Induction;
use crate::ir::{Block, Builder, Layout, Opcode, Type, Value};
use crate::simple_loop::SimpleLoop;

/// An address that moves further in each iteration could wrap around.
const MAX_SPACING: u64 = 1 << 24;

/// A loop whose iterations may run in any order, or together.
pub struct ParallelLoop {
    pub looped: SimpleLoop,
    pub preheader: Block,
    /// Every phi node of the header.
    pub inductions: Vec<(Value, Induction)>,
    back_edges: Value,
    most_iterations: Option<u32>,
}

impl ParallelLoop {
    /// `back_edges` is computed before the loop, and `most_iterations` is any constant bound.
    pub fn of(
        looped: SimpleLoop,
        back_edges: Value,
        most_iterations: Option<u32>,
        objects: &Objects,
        layout: Layout,
    ) -> Option<Self> {
        let ends_with_branch = looped.latch.terminator()?.is(Opcode::LLVMBr);
        // In loop-closed form, any value that is used later passes through a phi node at the exit.
        if !ends_with_branch || !looped.exit.phis().is_empty() || back_edges.ty().bits() > 64 {
            return None;
        }
        let mut inductions = Vec::new();
        for phi in looped.header().phis() {
            let induction = Induction::of(phi, looped.start_and_next(phi).1)?;
            let Induction::Linear { .. } = induction else { return None };
            inductions.push((phi, induction));
        }
        let preheader =
            looped.header().predecessors().into_iter().find(|&it| it != looped.latch)?;
        let found = Self { looped, preheader, inductions, back_edges, most_iterations };
        found.has_independent_accesses(objects, layout).then_some(found)
    }

    /// Emits the number of the last iteration before the loop, as `i64`.
    pub fn last_iteration(&self) -> Value {
        let builder = Builder::before(self.preheader.terminator().expect("the block is finished"));
        builder.resize(self.back_edges, Type::i64(), false)
    }

    fn has_independent_accesses(&self, objects: &Objects, layout: Layout) -> bool {
        let mut accesses: HashMap<Object, Vec<Value>> = HashMap::new();
        for instruction in self.looped.instructions() {
            let pointer = match Effect::of(instruction) {
                Effect::None => continue,
                Effect::Load(pointer) | Effect::Store(pointer) => pointer,
                _ => return false,
            };
            let Some(object) = objects.find(pointer) else { return false };
            accesses.entry(object).or_default().push(instruction);
        }
        accesses.retain(|_, accesses| accesses.iter().any(|it| it.is(Opcode::LLVMStore)));
        // Each lane would write only some of its copy of a private array.
        !accesses.is_empty()
            && !accesses.contains_key(&Object::Private)
            && accesses.values().all(|accesses| self.are_disjoint(accesses, layout))
    }

    /// Whether no two iterations touch the same byte by these loads and stores.
    fn are_disjoint(&self, accesses: &[Value], layout: Layout) -> bool {
        let address = |access: Value| Address::of(access.address().expect("it has one"), layout);
        let first = address(accesses[0]);
        let (mut start, mut end) = (i128::MAX, i128::MIN);
        for &access in accesses {
            let own = address(access);
            if !own.is_near(&first) {
                return false;
            }
            start = start.min(own.offset.into());
            end = end
                .max(i128::from(own.offset) + i128::from(layout.store_size(access.moved().ty())));
        }
        self.spacing(&first).is_some_and(|it| it <= MAX_SPACING && end - start <= it.into())
    }

    /// A number of bytes by which `address` differs at least, between any two iterations.
    fn spacing(&self, address: &Address) -> Option<u64> {
        let mut moving = address.terms().to_vec();
        moving.retain(|term| self.looped.defines(term.value));
        match (self.looped.defines(address.base()), &moving[..]) {
            (true, []) => Some(self.step(address.base())?.unsigned_abs()),
            (false, &[term]) => self.least_change(term)?.checked_mul(term.scale.unsigned_abs()),
            _ => None,
        }
    }

    /// A number by which the extended value of `term` differs at least, between any two iterations.
    fn least_change(&self, Term { value, extension, .. }: Term) -> Option<u64> {
        if let Some(step) = self.step(value) {
            let (_, next) = self.looped.start_and_next(value);
            let never_wraps = match extension {
                Extension::Full => true,
                Extension::Signed => next.has_no_signed_wrap(),
                Extension::Unsigned => next.has_no_unsigned_wrap() && step > 0,
            };
            if never_wraps {
                return Some(step.unsigned_abs());
            }
        }
        // A value that goes in steps of one may wrap, so long as it does not come round again.
        let bits = value.ty().bits();
        let is_short = self.back_edges.ty().bits() <= bits
            || self.most_iterations.is_some_and(|most| u128::from(most) <= 1 << bits);
        (is_short && self.goes_by_one(value)).then_some(1)
    }

    /// Whether `value` is always one more than in the iteration before, or always one less, in
    /// arithmetic that wraps.
    fn goes_by_one(&self, mut value: Value) -> bool {
        use Opcode::*;
        loop {
            let is_fixed = |index| !self.looped.defines(value.operand(index));
            value = match value.opcode().filter(|_| self.looped.defines(value)) {
                Some(LLVMTrunc) => value.operand(0),
                Some(LLVMAdd | LLVMSub) if is_fixed(1) => value.operand(0),
                Some(LLVMAdd | LLVMSub) if is_fixed(0) => value.operand(1),
                _ => return matches!(self.step(value), Some(1 | -1)),
            };
        }
    }

    /// What each iteration adds to `value`, if that is an induction variable.
    fn step(&self, value: Value) -> Option<i64> {
        match self.inductions.iter().find(|(phi, _)| *phi == value)? {
            (_, Induction::Linear { step, .. }) => Some(*step),
            _ => None,
        }
    }
}
