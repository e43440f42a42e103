//! Emits [`Primitive::AllBelow`](crate::Primitive::AllBelow), a test of whether an offset is in
//! bounds in every lane at once. Part of the widener, which emits SIMD code with one work-item in
//! each lane.
//!
//! `sluice check` puts it before an access, so that the usual case needs no mask. A *linear* value
//! has a constant stride from lane to lane.
//!
//! A value of the scalar code has several *forms*: `First` is its first lane as a scalar, and
//! `Vector` all its lanes. `IsSpeculationRight` is the run-time test of a stride between lanes that
//! is only likely.

use super::{Form, Widener};
use crate::cpu::build::{below, both};
use crate::ir::Value;

impl Widener<'_> {
    /// For a linear value, testing the first and the last lane covers all lanes, idle ones
    /// included.
    pub(super) fn all_below(&mut self, call: Value) {
        let (builder, value, limit) = (&self.builder, call.operand(0), call.operand(1));
        let stride = self.divergence.shape(value).linear().map(|linear| linear.stride);
        // A limit is at most about 2^63, so lanes this close cannot wrap between two that pass.
        let stride = stride.filter(|it| i32::try_from(*it).is_ok() && self.is_uniform(limit));
        let answer = if let Some(stride) = stride {
            let (first, limit) = (builder.freeze(self.first(value)), self.first(limit));
            let last = builder.add(first, Value::u64((stride * i64::from(self.width - 1)) as u64));
            let ends = builder.and(below(builder, first, limit), below(builder, last, limit));
            both(builder, self.form(value, Form::IsSpeculationRight), ends)
        } else {
            let fits = below(builder, self.vector(value), self.vector(limit));
            builder.not(self.any(self.active_where(builder.not(fits))))
        };
        self.forms.insert((call, Form::First), answer);
    }
}
