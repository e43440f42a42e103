//! Induction variables: the phi nodes of a loop whose value in any iteration has a closed form.

use crate::ir::{Builder, IntPredicate, Opcode, Type, Value};

/// How an induction variable goes from one iteration to the next.
#[derive(Clone, Copy, Debug)]
pub enum Induction {
    /// A constant is added to an integer, or to the address in a pointer.
    Linear { step: i64, never_overflows: bool },
    /// It is shifted by a constant, as a set of flags is that has a bit for each iteration.
    Shift { opcode: Opcode, bits: u64 },
}

impl Induction {
    /// What kind `phi` is, if it becomes `next` in the following iteration.
    pub fn of(phi: Value, next: Value) -> Option<Self> {
        use Opcode::*;
        if phi.ty().is_pointer() {
            let (base, step) = next.base_and_offset();
            return (base == phi).then_some(Self::Linear { step, never_overflows: false });
        }
        let is_word = phi.ty().is_int() && (8..=64).contains(&phi.ty().bits());
        match next.opcode().filter(|_| is_word)? {
            LLVMAdd if next.operand(0) == phi => Some(Self::Linear {
                step: next.operand(1).as_int()?,
                never_overflows: next.has_no_signed_wrap(),
            }),
            opcode @ (LLVMLShr | LLVMShl) if next.operand(0) == phi => {
                Some(Self::Shift { opcode, bits: next.operand(1).as_uint().filter(|&by| by < 64)? })
            }
            _ => None,
        }
    }

    /// The value `iterations` after it was `start`. That number is not negative.
    pub fn after(self, builder: &Builder, start: Value, iterations: Value) -> Value {
        let ty = start.ty();
        match self {
            Self::Linear { step, .. } => {
                let number = if ty.is_pointer() { Type::i64() } else { ty };
                let distance =
                    builder.mul(builder.resize(iterations, number, true), number.const_int(step));
                if ty.is_pointer() {
                    builder.gep(Type::i8(), start, &[distance])
                } else {
                    builder.add(start, distance)
                }
            }
            Self::Shift { opcode, bits } => {
                let constant = |number: u64| iterations.ty().const_int(number as i64);
                let amount = builder.mul(iterations, constant(bits));
                let shifted = builder.binary(opcode, start, builder.resize(amount, ty, true));
                let has_bits_left =
                    builder.icmp(IntPredicate::LLVMIntULT, amount, constant(ty.bits().into()));
                builder.select(has_bits_left, shifted, ty.zero())
            }
        }
    }

    /// The value in `lane`, an `i32` that is no constant, if it is `start` in the first lane.
    pub fn in_lane(self, builder: &Builder, start: Value, lane: Value) -> Value {
        let value = self.after(builder, start, lane);
        // This spares vector code a test that the index does not wrap between its lanes.
        if let Self::Linear { step, never_overflows: true } = self
            && start.ty().bits() >= 32
            && i16::try_from(step).is_ok()
        {
            value.set_no_signed_wrap(true);
            value.operand(1).set_no_signed_wrap(true);
        }
        value
    }
}
