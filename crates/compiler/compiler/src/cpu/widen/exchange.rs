//! Sub-group operations in vector code. Part of the widener, which emits SIMD code with one
//! work-item in each lane.
//!
//! A sub-group is one vector, so a ballot is the mask as an integer, and a shuffle is a
//! permutation.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. An *exchange* is a primitive that a
//! sub-group's lanes call together, such as a ballot or a shuffle. For a value of the scalar code,
//! `vector` gives all its lanes, and `first` its first lane as a scalar.

use super::{Form, Widener};
use crate::Primitive;
use crate::cpu::build::equal;
use crate::ir::{Type, Value};

impl Widener<'_> {
    /// Emits a call of a primitive that [is an exchange](Primitive::is_exchange).
    pub(super) fn exchange(&mut self, call: Value, primitive: Primitive) {
        let word = |mask| self.builder.zext(self.bits(mask), Type::i32());
        let made = match primitive {
            Primitive::ActiveLanes => word(self.active()),
            Primitive::Ballot => {
                let votes = self.vector(call.operand(1));
                let against = equal(&self.builder, votes, votes.ty().zero());
                word(self.active_where(self.builder.not(against)))
            }
            Primitive::Shuffle => self.fetch(call.operand(1), call.operand(2)),
            // Lanes run in step, so their barrier has nothing to wait for.
            _ => return,
        };
        let form = if made.ty().is_vector() { Form::Vector } else { Form::First };
        self.forms.insert((call, form), made);
    }

    /// The `value` of lane `from`: a scalar if that is uniform. Idle lanes may hold poison.
    fn fetch(&self, value: Value, from: Value) -> Value {
        let builder = &self.builder;
        let values = builder.freeze(self.vector(value));
        let from = self.narrowest(from);
        let from = builder.and(from, from.ty().const_int((self.width - 1).into()));
        if !from.ty().is_vector() {
            return builder.extract_element(values, from);
        }
        // The code generator makes one permutation of these.
        (0..self.width).map(Value::u32).fold(values.ty().poison(), |made, lane| {
            let found = builder.extract_element(values, builder.extract_element(from, lane));
            builder.insert_element(made, found, lane)
        })
    }
}
