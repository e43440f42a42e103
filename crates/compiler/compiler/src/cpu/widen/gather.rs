//! Gathers and scatters: loads and stores whose lanes lie anywhere. Part of the widener, which
//! emits SIMD code with one work-item in each lane.
//!
//! AVX-512 has instructions for them. On other processors each lane makes its own access.
//!
//! For a value of the scalar code, `vector` gives all its lanes, and `first` its first lane as a
//! scalar. `may_grow` says that longer code is worth its build time.

use sluice_abi::compile::Simd;
use sluice_abi::cpu::SLACK_BYTES;

use super::prefetch::Ahead;
use super::strided::moved_type;
use super::{Form, Widener};
use crate::cpu::build::{advance, below, both, equal};
use crate::cpu::pointers::is_local;
use crate::cpu::target::PAGE_BYTES;
use crate::ir::{Type, Value};

impl Widener<'_> {
    pub(super) fn gather(&self, load: Value) -> Option<Value> {
        let (builder, pointer) = (&self.builder, load.operand(0));
        let Some(moved) = moved_type(load) else { return self.lane_by_lane(load) };
        let ty = self.as_one_number(moved);
        if self.has_gathers(ty) {
            let gathered = self.gather_instruction(self.wide_type(ty), self.vector(pointer));
            Some(builder.bitcast(gathered, self.wide_type(moved)))
        } else if self.target.layout.store_size(ty) < 4 && self.has_gathers(Type::i32()) {
            Some(self.gather_within_words(moved, pointer))
        } else {
            let address = |mut lane| self.lane_value(pointer, &mut lane);
            Some(self.load_each(load, self.active_lanes(&[pointer]).map(address)))
        }
    }

    /// A load whose lanes are probably a constant `stride` apart, but too far for wide accesses, as
    /// in a column of a matrix. If they are, all addresses follow from the first, so none has to be
    /// taken out of a vector.
    pub(super) fn load_column(&self, load: Value, stride: i64) -> Option<Value> {
        let (builder, pointer) = (&self.builder, load.operand(0));
        // An idle lane may load too, if it can stray only into the padding around local memory.
        let reach = stride.unsigned_abs().saturating_mul(self.width.into());
        let mask = self.mask.filter(|_| !is_local(pointer) || reach > SLACK_BYTES.into());
        let often_fails = mask.is_some() || self.is_often_wrong(pointer);
        if often_fails && !self.may_grow
            || moved_type(load).is_none_or(|ty| self.has_gathers(self.as_one_number(ty)))
        {
            return self.gather(load);
        }
        let holds = self.form(pointer, Form::IsSpeculationRight);
        let holds = mask.map_or(holds, |mask| both(builder, holds, self.all(mask)));
        let offset = |lane: u32| Type::i64().const_int(stride.wrapping_mul(lane.into()));
        let address = |lane| advance(builder, self.first(pointer), offset(lane));
        let direct = || Some(self.load_each(load, (0..self.width).map(address)));
        let slowly = || if often_fails { self.gather(load) } else { self.lane_by_lane(load) };
        self.either(holds, direct, slowly)
    }

    /// Makes `load` at each lane's address, and gives the wide value.
    fn load_each(&self, load: Value, addresses: impl Iterator<Item = Value>) -> Value {
        let (builder, ty) = (&self.builder, self.as_one_number(load.ty()));
        let mut ahead = None;
        let loads = addresses.map(|address| {
            if let Some(Ahead::Tile) = self.prefetches.get(&load) {
                let ahead = *ahead.get_or_insert_with(|| self.distance(address, Ahead::Tile));
                self.fetch_line(advance(builder, address, ahead), false);
            }
            builder.load(ty, address, 1)
        });
        let insert = |made, (lane, load)| builder.insert_element(made, load, Value::u32(lane));
        let all = match ty.is_vector() {
            true => self.concatenate(loads.collect()),
            false => (0..).zip(loads).fold(self.wide_type(ty).poison(), insert),
        };
        builder.bitcast(all, self.wide_type(load.ty()))
    }

    fn gather_instruction(&self, wide: Type, pointers: Value) -> Value {
        let arguments = [pointers, self.active(), wide.zero()];
        self.builder.intrinsic("llvm.masked.gather", &[wide, pointers.ty()], &arguments)
    }

    /// Gathers values of under 32 bits, for which x86 has no instruction, as parts of 32-bit words.
    /// Each word extends from its value towards the middle of the page, and so cannot fault.
    fn gather_within_words(&self, ty: Type, pointer: Value) -> Value {
        let (builder, words) = (&self.builder, Type::i32().vector(self.width));
        let spare = 4 - self.target.layout.store_size(ty) as i64;
        let (pointers, longs) = (self.vector(pointer), Type::i64().vector(self.width));
        let half =
            builder.and(builder.ptrtoint(pointers, longs), longs.const_int(PAGE_BYTES as i64 / 2));
        let is_low = equal(builder, half, longs.zero());
        let lowered = builder.gep(Type::i8(), pointers, &[Type::i64().const_int(-spare)]);
        let found = self.gather_instruction(words, builder.select(is_low, pointers, lowered));
        let found = builder.select(is_low, found, builder.lshr(found, words.const_int(8 * spare)));
        let (element, count) =
            (Type::int(8 * self.target.layout.size(ty.scalar()) as u32), ty.components());
        let component = |at: u32| {
            let shifted = builder.lshr(found, words.const_int((at * element.bits()).into()));
            builder.trunc(shifted, element.vector(self.width))
        };
        let components: Vec<_> = (0..count).map(component).collect();
        let all = if count == 1 { components[0] } else { self.interleave(&components) };
        builder.bitcast(all, self.wide_type(ty))
    }

    pub(super) fn scatter(&self, store: Value) -> Option<Value> {
        let (builder, value, pointer) = (&self.builder, store.operand(0), store.operand(1));
        let Some(ty) = moved_type(store) else { return self.lane_by_lane(store) };
        if self.has_gathers(self.as_one_number(ty)) {
            let numbers =
                builder.bitcast(self.vector(value), self.wide_type(self.as_one_number(ty)));
            let arguments = [numbers, self.vector(pointer), self.active()];
            builder.intrinsic(
                "llvm.masked.scatter",
                &[arguments[0].ty(), arguments[1].ty()],
                &arguments,
            );
            return None;
        }
        let straight = |mask, needed: &[Value]| {
            for mut lane in self.lanes_under(mask, needed) {
                let address = self.lane_value(pointer, &mut lane);
                builder.store(self.lane_value(value, &mut lane), address, 1);
            }
            None
        };
        match self.mask {
            None => straight(None, &[pointer]),
            // With many lanes active, a loop over them costs more in mispredicted branches than
            // straight code in which each idle lane repeats an active lane's store.
            Some(mask) if self.may_grow && !ty.is_vector() && !self.is_uniform(pointer) => {
                let bits = builder.zext(self.bits(mask), Type::i32());
                let count = builder.intrinsic("llvm.ctpop", &[bits.ty()], &[bits]);
                let many = below(builder, Value::u32(self.width / 8), count);
                self.either(
                    many,
                    || straight(self.mask, &[pointer, value]),
                    || self.lane_by_lane(store),
                )
            }
            Some(mask) if self.is_main && !self.is_uniform(pointer) => {
                let whole = || straight(None, &[pointer]);
                self.either(self.all(mask), whole, || self.lane_by_lane(store))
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
