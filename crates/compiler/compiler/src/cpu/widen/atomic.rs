//! Atomic updates in vector code. Part of the widener, which emits SIMD code with one work-item in
//! each lane.
//!
//! When all lanes update one address, they are aggregated: one atomic applies the reduction of
//! their operands, and a prefix scan gives each lane the old value that it would have seen.
//! Loops that retry a compare-and-swap are aggregated too. Any other atomic runs lane by lane.
//!
//! For a value of the scalar code, `vector` gives all its lanes, and `first` its first lane as a
//! scalar. An *unshared* atomic is one that only the running thread can observe, so it needs no
//! lock. `may_grow` says that longer code is worth its build time.

use super::{Form, Widener};
use crate::cpu::analysis::Shape;
use crate::cpu::build::{
    Variable, continue_if, copy_with, enter_new_block, equal, only_if, stack_slot,
};
use crate::cpu::legalise::is_unshared_atomic;
use crate::cpu::spin_waits::Retry;
use crate::ir::{AtomicOp, Opcode, Ordering, Value};

impl Widener<'_> {
    pub(super) fn atomic_update(&self, update: Value) -> Option<Value> {
        use AtomicOp::*;
        let (builder, ty, op) = (&self.builder, update.ty(), update.atomic_op());
        let is_sum = matches!(op, LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub);
        if !self.is_uniform(update.operand(0)) {
            return self.scattered_atomic(update, update.operand(0));
        }
        if !ty.is_int() {
            return self.lane_by_lane(update);
        }
        let least = i64::MIN >> (64 - ty.bits());
        let (reduction, neutral) = match op {
            _ if is_sum => ("add", 0),
            LLVMAtomicRMWBinOpAnd => ("and", -1),
            LLVMAtomicRMWBinOpOr => ("or", 0),
            LLVMAtomicRMWBinOpXor => ("xor", 0),
            LLVMAtomicRMWBinOpMax => ("smax", least),
            LLVMAtomicRMWBinOpMin => ("smin", !least),
            LLVMAtomicRMWBinOpUMax => ("umax", 0),
            LLVMAtomicRMWBinOpUMin => ("umin", -1),
            _ => return self.lane_by_lane(update),
        };
        let wide = self.wide_type(ty);
        let values =
            builder.select(self.active(), self.vector(update.operand(1)), wide.const_int(neutral));
        let total =
            builder.intrinsic(&format!("llvm.vector.reduce.{reduction}"), &[wide], &[values]);
        let old = copy_with(builder, update, |operand| {
            if operand == update.operand(0) { self.first(operand) } else { total }
        });
        update.is_used().then(|| {
            let combine = |left, right| match reduction {
                "add" => builder.add(left, right),
                "and" => builder.and(left, right),
                "or" => builder.or(left, right),
                "xor" => builder.xor(left, right),
                limit => builder.intrinsic(&format!("llvm.{limit}"), &[wide], &[left, right]),
            };
            let earlier = self.exclusive_scan(values, wide.const_int(neutral), combine);
            match op {
                LLVMAtomicRMWBinOpSub => builder.sub(self.splat(old), earlier),
                _ => combine(self.splat(old), earlier),
            }
        })
    }

    /// Emits an `update` whose results have a stride if the active lanes are the first ones.
    pub(super) fn tickets(&mut self, update: Value) {
        let builder = &self.builder;
        let tickets = self.atomic_update(update).expect("the tickets are used");
        let bits = self.bits(self.active());
        let gaps = builder.and(bits, builder.add(bits, bits.ty().const_int(1)));
        let is_right =
            self.mask.map_or(Value::bool(true), |_| equal(builder, gaps, gaps.ty().zero()));
        self.forms.extend([
            ((update, Form::First), builder.extract_element(tickets, Value::u32(0))),
            ((update, Form::IsSpeculationRight), is_right),
            ((update, Form::Vector), tickets),
        ]);
    }

    /// Emits `call`, which runs a loop that retries a compare-and-swap. If all lanes have one
    /// address, they update a private copy in turn, and one swap publishes the result.
    pub(super) fn retry(&self, call: Value, retry: &Retry) -> Option<Value> {
        let &Retry { pointer, swap, alone } = retry;
        let Some(alone) = alone.filter(|_| self.is_uniform(pointer)) else {
            return self.scattered_atomic(call, pointer);
        };
        let (builder, ty, align) = (&self.builder, swap.operand(1).ty(), swap.alignment());
        let (shared, copy) = (self.first(pointer), stack_slot(builder, ty, align));
        let first_read = builder.load(ty, shared, align);
        first_read.set_volatile(true);
        let seen = Variable::holding(builder, first_read);

        let again = enter_new_block(builder);
        let old = seen.get(builder);
        builder.store(old, copy, align);
        let place = builder.cast(Opcode::LLVMAddrSpaceCast, copy, pointer.ty());
        let result = self.lane_by_lane_with(call, &[(call.callee(), alone), (pointer, place)]);
        let new = builder.load(ty, copy, align);
        // A maximum seldom changes, and then only a swap that orders other accesses has an effect.
        let is_needed = match swap.success_ordering() {
            Ordering::LLVMAtomicOrderingMonotonic => builder.not(equal(builder, old, new)),
            _ => Value::bool(true),
        };
        only_if(builder, is_needed, || {
            let mut operands = [shared, old, new].into_iter();
            let made = copy_with(builder, swap, |_| operands.next().expect("a swap has three"));
            seen.set(builder, builder.extract_value(made, 0));
            continue_if(builder, builder.extract_value(made, 1), again);
        });
        result
    }

    /// Locked instructions cannot overlap their cache misses, so every lane's line is prefetched
    /// first.
    pub(super) fn scattered_atomic(&self, atomic: Value, pointer: Value) -> Option<Value> {
        if self.may_grow
            && !is_unshared_atomic(atomic)
            && self.divergence.shape(pointer) == Shape::Varying
        {
            for mut lane in self.active_lanes(&[pointer]) {
                self.fetch_line(self.lane_value(pointer, &mut lane), true);
            }
        }
        self.lane_by_lane(atomic)
    }

    /// In each lane, the `values` of those before it, combined by the Hillis-Steele scan.
    fn exclusive_scan(
        &self,
        values: Value,
        neutral: Value,
        combine: impl Fn(Value, Value) -> Value,
    ) -> Value {
        let shifted = |vector, by: u32| {
            let from = |lane: u32| lane.checked_sub(by).unwrap_or(self.width);
            self.builder.shuffle(vector, neutral, &Vec::from_iter((0..self.width).map(from)))
        };
        let powers = 0..self.width.ilog2();
        powers.fold(shifted(values, 1), |sums, power| combine(sums, shifted(sums, 1 << power)))
    }
}
