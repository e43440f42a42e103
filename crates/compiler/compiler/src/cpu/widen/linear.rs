//! Emits *linear* values, which have a constant stride from lane to lane, as scalars for the first
//! lane. Part of the widener, which emits SIMD code with one work-item in each lane.
//!
//! An operation such as `%` is only piecewise linear, so its stride is *speculative*. For those,
//! this also emits the run-time test that the first and last lanes lie on one piece.
//!
//! A value of the scalar code has several *forms*: `First` is its first lane as a scalar, and
//! `Vector` all its lanes. `IsSpeculationRight` is the run-time test of a stride between lanes that
//! is only likely. `Form::Long` is the first lane computed in 64 bits. `ShortGlobalId` stands for
//! the global id in dimension 0 as an `i32`.

use std::collections::HashSet;

use super::{Form, Widener};
use crate::Primitive;
use crate::cpu::analysis::{Ends, Linear, Piece, Shape};
use crate::cpu::build::{both, equal};
use crate::cpu::placeholder::Placeholder;
use crate::ir::{IntPredicate, Opcode, Type, Value};

impl Widener<'_> {
    /// Emits the scalar forms of an instruction with a stride.
    pub(super) fn linear(&mut self, instruction: Value, linear: Linear) {
        let first = if self.extends_long(instruction) {
            self.builder.trunc(self.form(instruction.operand(0), Form::Long), instruction.ty())
        } else if instruction.is(Opcode::LLVMOr) && !self.are_steps_zero(instruction) {
            // An `or` has a stride only if its operands share no bits, so it is an addition.
            self.builder.add(self.first(instruction.operand(0)), self.first(instruction.operand(1)))
        } else {
            self.scalar_copy(instruction, |operand| self.first(operand))
        };
        self.forms.insert((instruction, Form::First), first);

        if Form::kept(Shape::Linear(linear), instruction.ty()).contains(&Form::Long) {
            self.forms.insert((instruction, Form::Long), self.long(instruction));
        }
        if linear.is_speculative {
            let operands =
                instruction.operands().into_iter().map(|o| self.form(o, Form::IsSpeculationRight));
            let conditions = operands.chain(self.is_on_one_piece(instruction));
            let holds = conditions.reduce(|left, right| both(&self.builder, left, right));
            self.forms.insert(
                (instruction, Form::IsSpeculationRight),
                holds.expect("a speculative value has an operand"),
            );
        }
    }

    /// Whether a speculative stride rests on bits that are known only at run time. Sorting networks
    /// and transforms use each bit of an index in turn, and the speculation fails for the low bits.
    /// Likewise a divisor may be less than a vector's width.
    pub(super) fn is_often_wrong(&self, value: Value) -> bool {
        use Opcode::*;
        let mut work = vec![value];
        let mut seen = HashSet::new();
        while let Some(value) = work.pop() {
            if self.divergence.shape(value).linear().is_some_and(|step| step.is_speculative)
                && seen.insert(value)
            {
                let is_bitwise =
                    matches!(value.opcode(), Some(LLVMAnd | LLVMXor | LLVMLShr | LLVMAShr));
                if (is_bitwise || value.is_integer_division()) && !value.operand(1).is_constant() {
                    return true;
                }
                work.extend(value.operands());
            }
        }
        false
    }

    /// Whether every operand has a stride of 0.
    fn are_steps_zero(&self, instruction: Value) -> bool {
        instruction.operands().into_iter().all(|operand| self.stride(operand) == 0)
    }

    /// How the first operand changes from lane to lane, if it has a stride other than 0.
    fn first_step(&self, instruction: Value) -> Option<Linear> {
        self.divergence
            .shape(*instruction.operands().first()?)
            .linear()
            .filter(|step| step.stride != 0)
    }

    /// Whether `instruction` extends a linear value that does not wrap, so that its result can be
    /// taken from that value's 64-bit form.
    fn extends_long(&self, instruction: Value) -> bool {
        self.first_step(instruction).is_some_and(|from| Piece::is_needless(instruction, from))
    }

    /// The first lane of an integer that does not wrap, computed in 64 bits.
    fn long(&self, instruction: Value) -> Value {
        use Opcode::*;
        let builder = &self.builder;
        let long = |index| self.form(instruction.operand(index), Form::Long);
        match instruction.opcode() {
            Some(opcode @ (LLVMAdd | LLVMSub | LLVMMul | LLVMShl)) => {
                builder.binary(opcode, long(0), long(1))
            }
            Some(LLVMOr) => builder.add(long(0), long(1)),
            Some(LLVMSelect) => {
                builder.select(self.first(instruction.operand(0)), long(1), long(2))
            }
            _ if self.extends_long(instruction) => long(0),
            _ if Placeholder::called_by(instruction) == Some(Placeholder::ShortGlobalId) => {
                let name = Primitive::GlobalId(0).name();
                builder.call(self.target.module.declare(name, Type::i64().function(&[])), &[])
            }
            _ => builder.sext(self.first(instruction), Type::i64()),
        }
    }

    /// For a piecewise linear instruction, whether its first and last lanes are on one piece.
    fn is_on_one_piece(&self, instruction: Value) -> Option<Value> {
        let steps = instruction.operands().into_iter().map(|o| self.divergence.shape(o).linear());
        let piece = Piece::of(instruction, &steps.collect::<Option<Vec<_>>>()?, self.width);
        let piece = piece.filter(|_| !self.extends_long(instruction))?;
        let (builder, moving) = (&self.builder, instruction.operand(piece.operand));
        let (first, stride) = (self.first(moving), self.stride(moving));
        let last = builder.add(first, first.ty().const_int(stride * i64::from(self.width - 1)));
        let [low, high] = if stride > 0 { [first, last] } else { [last, first] };
        let order = if piece.signed { IntPredicate::LLVMIntSLT } else { IntPredicate::LLVMIntULT };
        let in_order = builder.icmp(order, low, high);
        // `in_order` shows that the operand does not wrap. `piece.ends` names any further test.
        let ends = match piece.ends {
            Ends::Any => return Some(in_order),
            // Both ends must give one result under `opcode`, such as the same quotient.
            Ends::Agree(opcode) => {
                let right = self.first(instruction.operand(1));
                equal(
                    builder,
                    builder.binary(opcode, low, right),
                    builder.binary(opcode, high, right),
                )
            }
            // For `and` and `xor`: the ends may differ only below the lowest set bit of the other
            // operand, or below its lowest clear bit.
            Ends::BelowSetBits | Ends::BelowClearBits => {
                let bits = self.first(instruction.operand(1 - piece.operand));
                let bits = if piece.ends == Ends::BelowSetBits { bits } else { builder.not(bits) };
                let lower =
                    builder.and(builder.not(bits), builder.sub(bits, bits.ty().const_int(1)));
                builder.icmp(IntPredicate::LLVMIntULE, builder.xor(low, high), lower)
            }
            // For `min` and `max`: the instruction must leave both ends as they are.
            Ends::Unchanged => {
                let [low, high] = [low, high].map(|end| {
                    let operand =
                        |operand| if operand == moving { end } else { self.first(operand) };
                    equal(builder, self.scalar_copy(instruction, operand), end)
                });
                builder.and(low, high)
            }
        };
        Some(builder.and(in_order, ends))
    }
}
