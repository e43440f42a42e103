//! Loads and stores whose lanes are a constant stride apart. Part of the widener, which emits SIMD
//! code with one work-item in each lane.
//!
//! One wide access then replaces the lanes' own. If the stride is only speculative, a run-time test
//! chooses between that and a gather or scatter.
//!
//! A wide access may touch bytes that no active lane asked for. Reading them is harmless if it
//! cannot fault: between two lanes that are active, on the page of an active lane, or in the
//! thread's own local and private memory, which has [padding](sluice_abi::cpu::SLACK_BYTES) at both
//! ends. Only that memory may be written back.
//!
//! A value of the scalar code has several *forms*: `First` is its first lane as a scalar, and
//! `Vector` all its lanes. `IsSpeculationRight` is the run-time test of a stride between lanes that
//! is only likely. An access is *dense* if the lanes' values lie end to end. `may_grow` says that
//! longer code is worth its build time, and `is_often_wrong` that a speculative stride will often
//! fail its test.

use sluice_abi::compile::Simd;

use super::strided::Strided;
use super::{Form, Widener};
use crate::cpu::build::{Variable, advance, below, both, equal, new_block};
use crate::cpu::placeholder::Placeholder;
use crate::cpu::pointers::{is_own_memory, origin};
use crate::cpu::target::{LINE_BYTES, PAGE_BYTES};
use crate::ir::{Type, Value};

impl Widener<'_> {
    pub(super) fn load(&self, load: Value) -> Option<Value> {
        let (builder, pointer) = (&self.builder, load.operand(0));
        let Some(strided) = Strided::of(load, self.divergence, self.target.layout) else {
            return self.irregular_load(load);
        };
        let slowly = || {
            if self.has_quick_fallback(load) { self.gather(load) } else { self.lane_by_lane(load) }
        };
        let (holds, start) = self.locate_span(strided, pointer);
        if strided.step == 0 {
            let once = || Some(self.splat(builder.load(strided.ty, start, 1)));
            return self.either(holds, once, slowly);
        }
        let bytes = u64::from(strided.span(self.width)) * strided.element_bytes;
        if let Some(&ahead) = self.prefetches.get(&load) {
            self.prefetch(start, bytes, ahead);
        }
        let whole = || Some(self.load_span(strided, start));
        if self.mask.is_none() || is_own_memory(pointer) {
            self.either(holds, whole, slowly)
        } else if strided.is_dense() && self.has_masked_moves(strided) {
            let partly = || self.either(holds, || Some(self.load_masked(strided, start)), slowly);
            if self.may_grow && self.target.simd == Simd::Avx2 {
                // AVX2's masked load is slow from memory on AMD's processors, whatever the mask.
                self.either(both(builder, holds, self.all(self.active())), whole, partly)
            } else {
                partly()
            }
        } else if origin(pointer).is_variable() && !origin(pointer).is_read_only() {
            // LLVM takes a load that is larger than a variable to be of some other memory.
            self.lane_by_lane(load)
        } else {
            let offset =
                builder.and(builder.ptrtoint(start, Type::i64()), Value::u64(PAGE_BYTES - 1));
            let on_page =
                below(builder, offset, Value::u64((PAGE_BYTES + 1).saturating_sub(bytes)));
            self.either(both(builder, holds, on_page), whole, slowly)
        }
    }

    pub(super) fn store(&self, store: Value) -> Option<Value> {
        let (builder, pointer) = (&self.builder, store.operand(1));
        let strided = Strided::of(store, self.divergence, self.target.layout);
        let has_masks = self.target.simd == Simd::Avx512;
        let Some(strided) = strided.filter(|it| it.is_dense() || has_masks && it.has_gaps()) else {
            return self.irregular_store(store);
        };
        let slowly = || {
            if self.has_quick_fallback(store) {
                self.scatter(store)
            } else {
                self.lane_by_lane(store)
            }
        };
        let (holds, start) = self.locate_span(strided, pointer);
        if strided.has_gaps() {
            return self.either(holds, || self.store_with_gaps(store, strided, start), slowly);
        }
        let in_order = |wide| self.pick(wide, strided.places(self.width));
        let value = in_order(self.vector(store.operand(0)));
        let plain = |value| {
            builder.store(value, start, 1);
            None
        };
        let is_streamed = self.streamed.contains(&store);
        let whole = || if is_streamed { self.stream(value, start) } else { plain(value) };
        let Some(mask) = self.mask else { return self.either(holds, whole, slowly) };

        let elements = in_order(self.repeat(mask, strided.ty.components()));
        let masked = || {
            builder.intrinsic(
                "llvm.masked.store",
                &[value.ty(), start.ty()],
                &[value, start, elements],
            );
            None
        };
        if self.target.simd == Simd::Avx512 && !is_streamed {
            self.either(holds, masked, slowly)
        } else if is_own_memory(pointer) && strided.step > 0 {
            let blended = || {
                // Being volatile keeps LLVM from making a masked store of this again.
                let old = builder.load(value.ty(), start, 1);
                old.set_volatile(true);
                plain(builder.select(elements, value, old))
            };
            self.either(holds, blended, slowly)
        } else {
            // AVX2's masked store is slow on AMD's processors, even with every lane set.
            let partly = || {
                self.either(
                    if self.has_masked_moves(strided) { holds } else { Value::bool(false) },
                    masked,
                    slowly,
                )
            };
            self.either(both(builder, holds, self.all(mask)), whole, partly)
        }
    }

    /// Stores whole cache lines, with a non-temporal store if they are aligned and the runtime has
    /// chosen that for this launch.
    fn stream(&self, value: Value, start: Value) -> Option<Value> {
        let builder = &self.builder;
        let offset = builder.and(builder.ptrtoint(start, Type::i64()), Value::u64(LINE_BYTES - 1));
        let is_wanted = Placeholder::Streams.call(self.target.module, builder);
        let streams = builder.and(is_wanted, equal(builder, offset, Value::u64(0)));
        let cached = || {
            builder.store(value, start, 1);
            None
        };
        let streamed = || {
            let store = builder.store(value, start, LINE_BYTES as u32);
            store.set_metadata("nontemporal", Value::node(&[Value::u32(1)]));
            // Being volatile keeps LLVM from merging the two stores.
            store.set_volatile(true);
            None
        };
        self.either(builder.not(streams), cached, streamed)
    }

    /// Emits `usual` for when `condition` holds, and `rare` for when it does not.
    pub(super) fn either(
        &self,
        condition: Value,
        usual: impl FnOnce() -> Option<Value>,
        rare: impl FnOnce() -> Option<Value>,
    ) -> Option<Value> {
        if let Some(known) = condition.as_uint() {
            return if known == 0 { rare() } else { usual() };
        }
        let builder = &self.builder;
        let [then, otherwise, after] = [(); 3].map(|()| new_block(builder));
        let weights = [Value::text("branch_weights"), Value::u32(100), Value::u32(1)];
        builder.branch(condition, then, otherwise).set_metadata("prof", Value::node(&weights));
        builder.move_to_end(then);
        let result = usual().map(|value| Variable::holding(builder, value));
        builder.jump(after);
        builder.move_to_end(otherwise);
        if let Some((value, result)) = rare().zip(result) {
            result.set(builder, value);
        }
        builder.jump(after);
        builder.move_to_end(after);
        result.map(|result| result.get(builder))
    }

    fn has_masked_moves(&self, strided: Strided) -> bool {
        match self.target.simd {
            Simd::Sse => false,
            Simd::Avx2 => strided.element_bytes >= 4,
            Simd::Avx512 => true,
        }
    }

    /// Whether this vector's lanes have their expected stride, and if so where their span starts.
    fn locate_span(&self, strided: Strided, pointer: Value) -> (Value, Value) {
        if let Some(pattern) = self.divergence.pattern(pointer) {
            let (holds, leaders) = self.test_pattern(pattern);
            return (holds, leaders[&0]);
        }
        let bytes = -strided.first(self.width) * strided.element_bytes as i64;
        let start = advance(&self.builder, self.first(pointer), Value::u64(bytes as u64));
        (self.form(pointer, Form::IsSpeculationRight), start)
    }

    /// Whether an access whose lanes lack their expected stride should gather or scatter. A loop
    /// over the lanes is slower, but takes less code unless the processor has instructions for
    /// that.
    fn has_quick_fallback(&self, access: Value) -> bool {
        let pointer = access.address().expect("it is a load or a store");
        self.has_gathers(access.moved().ty())
            || self.may_grow
                && (self.divergence.pattern(pointer).is_some() || self.is_often_wrong(pointer))
    }

    /// Stores the lanes' values, and masks out the gaps between them.
    fn store_with_gaps(&self, store: Value, strided: Strided, start: Value) -> Option<Value> {
        let (builder, count) = (&self.builder, strided.ty.components() * self.width);
        let mut sources = vec![count; strided.span(self.width).next_power_of_two() as usize];
        (0..).zip(strided.places(self.width)).for_each(|(from, to)| sources[to as usize] = from);
        let value = self.vector(store.operand(0));
        let lanes = self.repeat(self.active(), strided.ty.components());
        let value = builder.shuffle(value, value.ty().poison(), &sources);
        let mask = builder.shuffle(lanes, lanes.ty().zero(), &sources);
        builder.intrinsic("llvm.masked.store", &[value.ty(), start.ty()], &[value, start, mask]);
        None
    }

    /// Loads the *span*, all elements from the lanes' lowest address to their highest, a register
    /// at a time. The last load overlaps the one before, so as not to read past the span.
    fn load_span(&self, strided: Strided, start: Value) -> Value {
        let (span, element) = (strided.span(self.width), strided.ty.scalar());
        // Bytes and shorts are shuffled cheaply only within 128 bits.
        let register =
            if strided.element_bytes < 4 { 16 } else { 4 * self.target.register_lanes() };
        let piece = (register / strided.element_bytes as u32).clamp(1, 1 << span.ilog2());
        let piece = if strided.is_dense() { span } else { piece };
        let load = |index: u32| {
            let offset = u64::from((index * piece).min(span - piece)) * strided.element_bytes;
            self.builder.load(
                element.vector(piece),
                advance(&self.builder, start, Value::u64(offset)),
                1,
            )
        };
        let pieces = self.concatenate((0..span.div_ceil(piece)).map(load).collect());
        let (whole, overlap) = (span / piece * piece, span.next_multiple_of(piece) - span);
        let place = |place| if place < whole { place } else { place + overlap };
        self.pick(pieces, strided.places(self.width).map(place))
    }

    fn load_masked(&self, strided: Strided, start: Value) -> Value {
        let in_order = |wide| self.pick(wide, strided.places(self.width));
        let elements = in_order(self.repeat(self.active(), strided.ty.components()));
        let ty = self.wide_type(strided.ty);
        in_order(self.builder.intrinsic(
            "llvm.masked.load",
            &[ty, start.ty()],
            &[start, elements, ty.zero()],
        ))
    }
}
