//! Gathers and scatters: loads and stores whose lanes lie anywhere. Part of the widener, which
//! emits SIMD code with one work-item in each lane.
//!
//! AVX-512 has instructions for them. On other processors each lane makes its own access.
//!
//! For a value of the scalar code, `vector` gives all its lanes, and `first` its first lane as a
//! scalar. `may_grow` says that longer code is worth its build time.

use sluice_abi::compile::Simd;

use super::Widener;
use super::strided::moved_type;
use crate::cpu::build::below;
use crate::ir::{Type, Value};

impl Widener<'_> {
    pub(super) fn gather(&self, load: Value) -> Option<Value> {
        let (builder, pointer) = (&self.builder, load.operand(0));
        let Some(moved) = moved_type(load) else { return self.lane_by_lane(load) };
        let ty = self.as_one_number(moved);
        let wide = self.wide_type(ty);
        let gathered = if self.has_gathers(ty) {
            let arguments = [self.vector(pointer), self.active(), wide.zero()];
            builder.intrinsic("llvm.masked.gather", &[wide, arguments[0].ty()], &arguments)
        } else {
            let load = |mut lane| builder.load(ty, self.lane_value(pointer, &mut lane), 1);
            let loads = self.active_lanes(&[pointer]).map(load);
            let insert = |made, (lane, load)| builder.insert_element(made, load, Value::u32(lane));
            if ty.is_vector() {
                self.concatenate(loads.collect())
            } else {
                (0..).zip(loads).fold(wide.poison(), insert)
            }
        };
        Some(builder.bitcast(gathered, self.wide_type(moved)))
    }

    pub(super) fn scatter(&self, store: Value) -> Option<Value> {
        let (builder, value, pointer) = (&self.builder, store.operand(0), store.operand(1));
        let Some(ty) = moved_type(store) else { return self.lane_by_lane(store) };
        if self.has_gathers(ty) {
            let arguments = [self.vector(value), self.vector(pointer), self.active()];
            builder.intrinsic(
                "llvm.masked.scatter",
                &[arguments[0].ty(), arguments[1].ty()],
                &arguments,
            );
            return None;
        }
        let straight = |needed: &[Value]| {
            for mut lane in self.active_lanes(needed) {
                let address = self.lane_value(pointer, &mut lane);
                builder.store(self.lane_value(value, &mut lane), address, 1);
            }
            None
        };
        match self.mask {
            None => straight(&[pointer]),
            // With many lanes active, a loop over them costs more in mispredicted branches than
            // straight code in which each idle lane repeats an active lane's store.
            Some(mask) if self.may_grow && !ty.is_vector() && !self.is_uniform(pointer) => {
                let bits = builder.zext(self.bits(mask), Type::i32());
                let count = builder.intrinsic("llvm.ctpop", &[bits.ty()], &[bits]);
                let many = below(builder, Value::u32(self.width / 8), count);
                self.either(many, || straight(&[pointer, value]), || self.lane_by_lane(store))
            }
            Some(_) => self.lane_by_lane(store),
        }
    }

    /// A short vector that fits a number is moved as one.
    fn as_one_number(&self, ty: Type) -> Type {
        let bytes = self.target.layout.store_size(ty);
        if ty.is_vector() && matches!(bytes, 2 | 4 | 8) { Type::int(8 * bytes as u32) } else { ty }
    }

    /// AVX2's gathers are slower than single loads on most processors.
    pub(super) fn has_gathers(&self, ty: Type) -> bool {
        self.target.simd == Simd::Avx512
            && !ty.is_vector()
            && self.width >= 4
            && matches!(self.target.layout.size(ty), 4 | 8)
    }
}
