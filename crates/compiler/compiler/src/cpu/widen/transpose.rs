//! Transposes between an array of structures and a structure of arrays: from a short vector such as
//! `float4` for each lane to a vector of lanes for each component, and back. Part of the widener,
//! which emits SIMD code with one work-item in each lane.
//!
//! LLVM makes poor code of these as single shuffles, so the common ones are spelt out as rounds of
//! interleaving, which x86 has instructions for.

use sluice_abi::compile::Simd;

use super::Widener;
use crate::ir::{Opcode, Type, Value};

/// x86 shuffles cheaply within blocks of this many bits.
const BLOCK_BITS: u64 = 128;

impl Widener<'_> {
    /// One component of each lane's short vector.
    pub(super) fn component(&self, wide: Value, index: u32) -> Value {
        let (builder, element) = (&self.builder, wide.ty().element());
        let count = wide.ty().lanes() / self.width;
        if fills_word(element, count) {
            // A shift leaves it in the 32-bit lane where it will most likely be used.
            let words = builder.bitcast(builder.freeze(wide), Type::i32().vector(self.width));
            let by = words.ty().const_int((index * element.bits()).into());
            let shifted = builder.binary(Opcode::LLVMLShr, words, by);
            return builder.trunc(shifted, element.vector(self.width));
        }
        if self.has_permutations(element, count) && !self.is_one_permutation(wide) {
            // Each round keeps the even or the odd elements, by one bit of the index.
            let halve = |all: Value, round: u32| {
                self.pick(all, (0..all.ty().lanes() / 2).map(|at| 2 * at + (index >> round & 1)))
            };
            return (0..count.ilog2()).fold(wide, halve);
        }
        let lanes = self.lanes_at_once(element, count).filter(|_| !self.is_one_permutation(wide));
        let Some(lanes) = lanes else {
            return self.pick(wide, (0..self.width).map(|lane| lane * count + index));
        };
        let register = |first: u32| {
            let row = |row: u32| {
                let owners = (first + row..first + lanes).step_by(count as usize);
                self.concatenate(owners.map(|lane| self.part(wide, lane, count)).collect())
            };
            self.transposed(&row, count, count.ilog2(), index)
        };
        self.concatenate((0..self.width).step_by(lanes as usize).map(register).collect())
    }

    /// The short vectors that have these components.
    pub(super) fn interleave(&self, components: &[Value]) -> Value {
        let (builder, element) = (&self.builder, components[0].ty().element());
        let count = components.len() as u32;
        if fills_word(element, count) {
            let words = Type::i32().vector(self.width);
            // A component that is poison must not spoil the others.
            let place = |(index, &part): (u32, &Value)| {
                let by = words.const_int((index * element.bits()).into());
                builder.binary(Opcode::LLVMShl, builder.zext(builder.freeze(part), words), by)
            };
            let all = (0..)
                .zip(components)
                .map(place)
                .fold(words.zero(), |all, part| builder.or(all, part));
            return builder.bitcast(all, element.vector(count * self.width));
        }
        if self.has_permutations(element, count) {
            return self.zip(components);
        }
        let Some(lanes) = self.lanes_at_once(element, count) else {
            let places =
                (0..self.width).flat_map(|lane| (0..count).map(move |at| at * self.width + lane));
            let Ok(three) = components.try_into() else {
                return self.pick(self.concatenate(components.to_vec()), places);
            };
            let places: Vec<_> = places.collect();
            let third = |places: &[u32]| self.pick_of_three(three, places.iter().copied());
            let thirds = places.chunks(self.width as usize).map(third).collect();
            return self.part(self.concatenate(thirds), 0, 3 * self.width);
        };
        let short_vector = |lane: u32| {
            let column = |at: u32| self.part(components[at as usize], lane / lanes, lanes);
            let row = self.transposed(&column, count, count.ilog2(), lane % count);
            self.part(row, lane % lanes / count, count)
        };
        self.concatenate((0..self.width).map(short_vector).collect())
    }

    /// One element for each lane, picked from three vectors of components as if they lay end to
    /// end.
    fn pick_of_three(
        &self,
        [first, second, third]: [Value; 3],
        places: impl Iterator<Item = u32>,
    ) -> Value {
        let two = 2 * self.width;
        let in_turn = |(at, place): (u32, u32)| {
            (place % two, if place < two { at } else { place - self.width })
        };
        let (early, late): (Vec<_>, Vec<_>) = (0..).zip(places).map(in_turn).unzip();
        self.builder.shuffle(self.builder.shuffle(first, second, &early), third, &late)
    }

    /// Takes an element of each vector in turn, by perfect shuffles. Their number is a power of
    /// two.
    fn zip(&self, vectors: &[Value]) -> Value {
        if let &[only] = vectors {
            return only;
        }
        let half = |first| self.zip(&Vec::from_iter(vectors[first..].iter().copied().step_by(2)));
        let (even, odd) = (half(0), half(1));
        let length = even.ty().lanes();
        let places: Vec<_> = (0..2 * length).map(|at| at / 2 + at % 2 * length).collect();
        self.builder.shuffle(even, odd, &places)
    }

    /// Whether short vectors can be taken apart in halves by AVX-512's permutations.
    fn has_permutations(&self, element: Type, count: u32) -> bool {
        self.target.simd == Simd::Avx512
            && count.is_power_of_two()
            && self.target.layout.store_size(element) >= 4
    }

    /// Whether any of the elements of `wide` can be picked with one instruction, as AVX-512 can
    /// from two registers.
    fn is_one_permutation(&self, wide: Value) -> bool {
        let is_picked = wide.is(Opcode::LLVMShuffleVector) && wide.operand(1).is_undefined();
        let source = if is_picked { wide.operand(0) } else { wide };
        self.target.simd == Simd::Avx512 && self.target.layout.store_size(source.ty()) <= 128
    }

    /// If a short vector is one block, how many lanes are transposed together.
    fn lanes_at_once(&self, element: Type, count: u32) -> Option<u32> {
        let bits = 8 * self.target.layout.store_size(element);
        let lanes = (self.target.register_lanes() / 4 * count).min(self.width);
        (matches!(bits, 32 | 64) && bits * u64::from(count) == BLOCK_BITS && lanes >= count)
            .then_some(lanes)
    }

    /// Row `index` after some `rounds` of interleaving the upper rows with the lower. After enough
    /// of them, each square of `count` blocks that lie above one another is transposed.
    fn transposed(&self, row: &dyn Fn(u32) -> Value, count: u32, rounds: u32, index: u32) -> Value {
        let Some(earlier) = rounds.checked_sub(1) else { return row(index) };
        let [left, right] =
            [0, count / 2].map(|at| self.transposed(row, count, earlier, at + index / 2));
        let length = left.ty().lanes();
        let place =
            |at: u32| at / count * count + index % 2 * count / 2 + at % count / 2 + at % 2 * length;
        self.builder.shuffle(left, right, &(0..length).map(place).collect::<Vec<_>>())
    }

    /// One of the stretches of `length` that make up `vector`.
    fn part(&self, vector: Value, index: u32, length: u32) -> Value {
        self.pick(vector, index * length..(index + 1) * length)
    }
}

fn fills_word(element: Type, count: u32) -> bool {
    element.is_int() && matches!((element.bits(), count), (8, 4) | (16, 2))
}
