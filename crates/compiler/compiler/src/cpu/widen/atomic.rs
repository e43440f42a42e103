//! Atomic updates in vector code. Part of the widener, which emits SIMD code with one work-item in
//! each lane.
//!
//! When all lanes update one address, they are aggregated: one atomic applies the reduction of
//! their operands, and a prefix sum gives each lane the old value that it would have seen. Any
//! other atomic runs lane by lane.
//!
//! For a value of the scalar code, `vector` gives all its lanes, and `first` its first lane as a
//! scalar. An *unshared* atomic is one that only the running thread can observe, so it needs no
//! lock. `may_grow` says that longer code is worth its build time.

use super::Widener;
use crate::cpu::analysis::Shape;
use crate::cpu::build::copy_with;
use crate::cpu::legalise::is_unshared_atomic;
use crate::ir::{AtomicOp, Value};

impl Widener<'_> {
    pub(super) fn atomic_update(&self, update: Value) -> Option<Value> {
        use AtomicOp::*;
        let (builder, ty, op) = (&self.builder, update.ty(), update.atomic_op());
        let is_sum = matches!(op, LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub);
        if !self.is_uniform(update.operand(0)) {
            return self.scattered_atomic(update);
        }
        if !ty.is_int() || update.is_used() && !is_sum {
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
            let (old, earlier) = (self.splat(old), builder.sub(self.running_sum(values), values));
            if op == LLVMAtomicRMWBinOpAdd {
                builder.add(old, earlier)
            } else {
                builder.sub(old, earlier)
            }
        })
    }

    /// Locked instructions cannot overlap their cache misses, so every lane's line is prefetched
    /// first.
    pub(super) fn scattered_atomic(&self, atomic: Value) -> Option<Value> {
        let pointer = atomic.operand(0);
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

    /// In each lane, the sum of it and those before it.
    fn running_sum(&self, values: Value) -> Value {
        (0..self.width.ilog2()).fold(values, |sums, power| {
            let from = |lane: u32| lane.checked_sub(1 << power).unwrap_or(self.width);
            let places: Vec<_> = (0..self.width).map(from).collect();
            self.builder.add(sums, self.builder.shuffle(sums, sums.ty().zero(), &places))
        })
    }
}
