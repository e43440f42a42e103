//! Emits the calls by which `sluice check` learns of accesses and barriers, as one
//! [`LanesCall`](sluice_abi::checks::LanesCall) for a whole vector where that can be done.
//! Part of the widener, which emits SIMD code with one work-item in each lane.
//!
//! A *linear* value has a constant stride from lane to lane, and a *speculative* one only probably
//! does.

use super::{Form, Widener};
use crate::cpu::build::{Variable, both, only_if, stack_slot};
use crate::ir::{Type, Value};
use crate::reports::operand::{DIGEST, DIGESTS, FIRST, ITEM, LANES, STRIDE};

impl Widener<'_> {
    /// One call serves if the work-items are consecutive and their operands are linear.
    pub(super) fn report(&mut self, call: Value) {
        let (builder, [item, operand]) = (&self.builder, [ITEM, FIRST].map(|at| call.operand(at)));
        let stride = |value| self.divergence.shape(value).linear().map(|linear| linear.stride);
        let is_regular = match (stride(item), stride(operand)) {
            (Some(1), Some(_)) => {
                let [item, operand] =
                    [item, operand].map(|it| self.form(it, Form::IsSpeculationRight));
                both(builder, item, operand)
            }
            _ => Value::bool(false),
        };
        let result = Variable::new(builder, self.wide_type(call.ty()));
        let keep = |made: Option<Value>| made.into_iter().for_each(|it| result.set(builder, it));
        if !is_regular.is_zero() {
            only_if(builder, is_regular, || keep(Some(self.report_once(call))));
        }
        if is_regular != Value::bool(true) {
            only_if(builder, builder.not(is_regular), || keep(self.lane_by_lane(call)));
        }
        if call.is_used() {
            let result = result.get(builder);
            self.forms.insert((call, Form::Vector), result);
        }
    }

    /// Returns each lane's bit of the result.
    fn report_once(&self, call: Value) -> Value {
        let (builder, mut arguments) = (&self.builder, call.arguments());
        let digest = arguments[DIGEST];
        arguments[STRIDE] = Value::u64(self.stride(arguments[FIRST]) as u64);
        if !self.is_uniform(digest) {
            let digests = builder.freeze(self.vector(digest));
            arguments[DIGEST] = Value::u32(0);
            arguments[DIGESTS] = stack_slot(builder, digests.ty(), 4);
            builder.store(digests, arguments[DIGESTS], 4);
        }
        arguments[LANES] = builder.zext(self.bits(self.active()), Type::i32());
        for (argument, original) in arguments.iter_mut().zip(call.arguments()) {
            if *argument == original && original.is_instruction() {
                *argument = builder.freeze(self.first(original));
            }
        }
        let lanes = builder.call(call.callee(), &arguments);
        let lanes = builder.bitcast(builder.trunc(lanes, Type::int(self.width)), self.mask_type());
        builder.zext(lanes, self.wide_type(call.ty()))
    }
}
