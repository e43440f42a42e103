//! Translates the integers of an item function into symbolic expressions over its ids and
//! arguments, in the manner of scalar evolution. A pointer becomes the expression for its offset
//! from the argument that it is derived from. What cannot be translated becomes
//! [`Formula::Unknown`].
//!
//! An *item function* is the code of one work-item of a kernel. Its one parameter points to the
//! *argument block*, which holds all of the kernel's arguments.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. A `Guard` is a comparison of two
//! expressions, made from a `Fact`, which compares two LLVM values. `Either` is one of its two
//! operands, and `Count` is the first plus any multiple of the second.

use std::collections::HashMap;

use sluice_abi::footprint::{Formula, Guard, Operation, Query, ValueId};

use super::facts::Fact;
use crate::Primitive;
use crate::instrument::Origin;
use crate::ir::{Layout, OffsetTerm, Opcode, Value};

/// The expressions of one item function, as a list in which each refers only to earlier ones.
pub struct Formulas {
    item: Value,
    layout: Layout,
    values: Vec<(Formula, u32)>,
    /// The expression of each value. It is `None` while that is being built, so that a cycle
    /// through a phi ends.
    ids: HashMap<Value, Option<ValueId>>,
    /// One expression for each work-item function. A kernel may ask for its id more than once, and
    /// test only one of the answers.
    queries: HashMap<Primitive, ValueId>,
}

impl Formulas {
    pub fn new(item: Value, layout: Layout) -> Self {
        Self { item, layout, values: Vec::new(), ids: HashMap::new(), queries: HashMap::new() }
    }

    pub fn finish(self) -> Vec<(Formula, u32)> {
        self.values
    }

    pub fn add(&mut self, formula: Formula, bits: u32) -> ValueId {
        self.values.push((formula, bits));
        self.values.len() as ValueId - 1
    }

    pub fn constant(&mut self, value: i64) -> ValueId {
        self.add(Formula::Constant(value), 64)
    }

    /// The expression for an integer, or for a pointer's offset.
    pub fn of(&mut self, value: Value) -> ValueId {
        let bits = if value.ty().is_int() { value.ty().bits().min(64) } else { 64 };
        match self.ids.get(&value) {
            Some(&Some(id)) => return id,
            Some(None) => return self.add(Formula::Unknown, bits),
            None => self.ids.insert(value, None),
        };
        let is_known = value.ty().is_pointer() || value.ty().is_int() && value.ty().bits() <= 64;
        let formula = if is_known { self.formula(value) } else { None };
        let formula = formula.unwrap_or(Formula::Unknown);
        let mut id = self.add(formula, bits);
        if let (Formula::Query(..), Some(primitive)) = (formula, Primitive::called_by(value)) {
            id = *self.queries.entry(primitive).or_insert(id);
        }
        self.ids.insert(value, Some(id));
        id
    }

    /// How many bytes a load, store, atomic, copy or fill touches.
    pub fn bytes_of(&mut self, instruction: Value) -> ValueId {
        let moved = match instruction.opcode() {
            Some(Opcode::LLVMCall) => return self.of(instruction.operand(2)),
            Some(Opcode::LLVMLoad) => instruction,
            Some(Opcode::LLVMStore) => instruction.operand(0),
            _ => instruction.operand(1),
        };
        self.constant(self.layout.store_size(moved.ty()) as i64)
    }

    pub fn guard(&mut self, Fact { relation, operands: [a, b] }: Fact) -> Option<Guard> {
        a.ty().is_int().then(|| Guard(self.of(a), relation, self.of(b)))
    }

    fn binary(&mut self, operation: Operation, a: Value, b: Value) -> Option<Formula> {
        Some(Formula::Binary(operation, self.of(a), self.of(b)))
    }

    fn formula(&mut self, value: Value) -> Option<Formula> {
        use Opcode::*;
        if let Some(constant) = value.as_int() {
            return Some(Formula::Constant(constant));
        }
        let operand = |index| value.operand(index);
        let operation = match value.opcode().filter(|_| value.is_instruction())? {
            LLVMLoad if value.ty().is_pointer() => {
                return matches!(Origin::of(value, self.item), Origin::Argument(_))
                    .then_some(Formula::Constant(0));
            }
            LLVMLoad => {
                let (base, offset) = operand(0).base_and_offset();
                return (base == self.item.parameters()[0])
                    .then_some(Formula::Argument(offset as u32));
            }
            LLVMSExt | LLVMTrunc | LLVMAddrSpaceCast | LLVMFreeze => {
                return Some(Formula::Resize(self.of(operand(0))));
            }
            LLVMZExt => return Some(Formula::ZeroExtend(self.of(operand(0)))),
            LLVMGetElementPtr => {
                return Some(Formula::Binary(
                    Operation::Add,
                    self.of(operand(0)),
                    self.gep_offset(value),
                ));
            }
            LLVMSelect
                if operand(0).is(LLVMICmp)
                    && let Some(guard) = self.guard(Fact::of(operand(0), true)) =>
            {
                return Some(Formula::Choice(guard, self.of(operand(1)), self.of(operand(2))));
            }
            LLVMSelect => return self.binary(Operation::Either, operand(1), operand(2)),
            LLVMPHI => return self.phi(value),
            LLVMCall => return self.call(value),
            LLVMAdd => Operation::Add,
            LLVMOr if value.is_disjoint() => Operation::Add,
            LLVMSub => Operation::Subtract,
            LLVMMul => Operation::Multiply,
            LLVMShl => Operation::ShiftLeft,
            LLVMUDiv | LLVMSDiv => Operation::Divide,
            LLVMURem | LLVMSRem => Operation::Remainder,
            LLVMLShr | LLVMAShr => Operation::ShiftRight,
            LLVMAnd => Operation::And,
            _ => return None,
        };
        self.binary(operation, operand(0), operand(1))
    }

    /// What a `getelementptr` adds to its pointer.
    fn gep_offset(&mut self, gep: Value) -> ValueId {
        let mut sum = self.constant(0);
        for term in self.layout.offset_terms(gep) {
            let bytes = match term {
                OffsetTerm::Field(start) => self.constant(start as i64),
                OffsetTerm::Scaled(index, size) => {
                    let (index, size) = (self.of(index), self.constant(size as i64));
                    self.add(Formula::Binary(Operation::Multiply, index, size), 64)
                }
            };
            sum = self.add(Formula::Binary(Operation::Add, sum, bytes), 64);
        }
        sum
    }

    /// A phi that adds to itself is an induction variable. Any other is one of its incoming values.
    fn phi(&mut self, phi: Value) -> Option<Formula> {
        let (mut starts, mut steps) = (Vec::new(), Vec::new());
        for (value, _) in phi.incoming() {
            match value.opcode() {
                Some(Opcode::LLVMAdd) if value.operand(0) == phi => {
                    steps.push(self.of(value.operand(1)))
                }
                Some(Opcode::LLVMAdd) if value.operand(1) == phi => {
                    steps.push(self.of(value.operand(0)))
                }
                Some(Opcode::LLVMGetElementPtr) if value.operand(0) == phi => {
                    steps.push(self.gep_offset(value))
                }
                _ => starts.push(self.of(value)),
            }
        }
        let mut either = |ids: Vec<ValueId>| {
            ids.into_iter().reduce(|a, b| self.add(Formula::Binary(Operation::Either, a, b), 64))
        };
        let start = either(starts)?;
        Some(match either(steps) {
            Some(step) => Formula::Binary(Operation::Count, start, step),
            None => Formula::Resize(start),
        })
    }

    fn call(&mut self, call: Value) -> Option<Formula> {
        let (query, dimension) = match Primitive::called_by(call) {
            Some(Primitive::GlobalId(dimension)) => (Query::GlobalId, dimension),
            Some(Primitive::GlobalSize(dimension)) => (Query::GlobalSize, dimension),
            Some(Primitive::GlobalOffset(dimension)) => (Query::GlobalOffset, dimension),
            Some(Primitive::LocalId(dimension)) => (Query::LocalId, dimension),
            Some(Primitive::LocalSize(dimension) | Primitive::EnqueuedLocalSize(dimension)) => {
                (Query::LocalSize, dimension)
            }
            Some(Primitive::GroupId(dimension)) => (Query::GroupId, dimension),
            Some(Primitive::GroupCount(dimension)) => (Query::GroupCount, dimension),
            _ => {
                let operation = match call.called_intrinsic()?.as_str() {
                    "llvm.smin" => Operation::Minimum,
                    "llvm.smax" => Operation::Maximum,
                    "llvm.umin" => Operation::UnsignedMinimum,
                    "llvm.umax" => Operation::UnsignedMaximum,
                    _ => return None,
                };
                return self.binary(operation, call.operand(0), call.operand(1));
            }
        };
        Some(Formula::Query(query, dimension as u8))
    }
}
