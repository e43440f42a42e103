//! Loads and stores whose addresses follow a [predicted pattern](Pattern). Part of the widener,
//! which emits SIMD code with one work-item in each lane.
//!
//! A run-time test shows whether this vector's lanes lie as predicted. If so, a few wide accesses
//! and a constant shuffle replace the gather or scatter. Addresses are computed only for the
//! *leaders*, the lowest lane of each cluster of nearby addresses.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Widener;
use super::strided::moved_type;
use crate::cpu::analysis::{Divergence, Pattern};
use crate::cpu::build::{advance, both, copy_with, equal};
use crate::ir::{IntPredicate, Layout, Opcode, Type, Value};

/// The wide accesses, called *pieces*, that cover a pattern.
pub struct Cover<'a> {
    pattern: &'a Pattern,
    /// What one lane moves.
    ty: Type,
    /// The elements in each piece.
    length: u32,
    /// The leader of each piece's cluster, and the bytes from there to the piece.
    pieces: Vec<(u32, u64)>,
    /// Where each element of the wide value is, if the pieces lie end to end.
    places: Vec<u32>,
}

impl<'a> Cover<'a> {
    /// The cover of a load or store, if it has at most half as many pieces as there are lanes. A
    /// load's pieces may take in gaps within a cluster, and a store's are exact.
    pub fn of(access: Value, divergence: &'a Divergence, layout: Layout) -> Option<Self> {
        let (ty, pattern) = (moved_type(access)?, divergence.pattern(access.address()?)?);
        let element_bytes = layout.size(ty.scalar());
        let mut elements = Vec::new();
        for (&leader, &offset) in pattern.leaders.iter().zip(&pattern.offsets) {
            let offset = Some(offset as u64).filter(|it| it.is_multiple_of(element_bytes))?;
            let first = (offset / element_bytes) as u32;
            elements.extend((first..first + ty.components()).map(|at| (leader, at)));
        }
        let wanted: BTreeSet<_> = elements.iter().copied().collect();
        let ends: BTreeMap<_, _> = wanted.iter().map(|&(leader, at)| (leader, at + 1)).collect();
        let starts = |length: u32| {
            let mut starts: Vec<(u32, u32)> = Vec::new();
            for &(leader, at) in &wanted {
                if starts.last().is_none_or(|&(of, start)| of != leader || at >= start + length) {
                    starts.push((leader, at.min(ends[&leader].checked_sub(length)?)));
                }
            }
            let is_exact =
                starts.len() * length as usize == elements.len() && wanted.len() == elements.len();
            (is_exact || access.is(Opcode::LLVMLoad)).then_some((length, starts))
        };
        // Bytes and shorts are shuffled cheaply only within 128 bits.
        let lanes = pattern.leaders.len();
        let longest = if element_bytes < 4 { 16 } else { (4 * lanes as u64).clamp(16, 64) };
        let lengths = (0..=(longest / element_bytes).ilog2()).map(|power| 1 << power);
        let (length, starts) = lengths.filter_map(starts).min_by_key(|it| it.1.len())?;
        if 2 * starts.len() > lanes {
            return None;
        }
        let place = |(leader, at): (u32, u32)| {
            let holds =
                |&(of, start): &(u32, u32)| of == leader && (start..start + length).contains(&at);
            let piece = starts.iter().position(holds).expect("the pieces cover every element");
            piece as u32 * length + at - starts[piece].1
        };
        let places = elements.into_iter().map(place).collect();
        let in_bytes = |&(leader, start): &(u32, u32)| (leader, u64::from(start) * element_bytes);
        Some(Self { pattern, ty, length, pieces: starts.iter().map(in_bytes).collect(), places })
    }

    /// About how many instructions it takes, with its test.
    pub fn instructions(&self) -> usize {
        2 * self.pieces.len() + if self.pattern.is_certain { 0 } else { 4 }
    }

    /// How many wide accesses it takes.
    pub fn count(&self) -> usize {
        self.pieces.len()
    }
}

impl Widener<'_> {
    /// A load whose lanes are not evenly spaced.
    pub(super) fn irregular_load(&self, load: Value) -> Option<Value> {
        let Some(cover) = Cover::of(load, self.divergence, self.target.layout) else {
            return match self.divergence.shape(load.operand(0)).linear() {
                Some(linear) => self.load_column(load, linear.stride),
                None => self.gather(load),
            };
        };
        let (holds, addresses) = self.locate(&cover);
        let piece = |address| self.builder.load(cover.ty.scalar().vector(cover.length), address, 1);
        let covered = || {
            let pieces = self.concatenate(addresses.into_iter().map(piece).collect());
            Some(self.pick(pieces, cover.places.iter().copied()))
        };
        self.either(holds, covered, || self.gather(load))
    }

    /// A store whose lanes are not evenly spaced.
    pub(super) fn irregular_store(&self, store: Value) -> Option<Value> {
        let Some(cover) = Cover::of(store, self.divergence, self.target.layout) else {
            return self.scatter(store);
        };
        let (holds, addresses) = self.locate(&cover);
        let covered = || {
            let mut sources: Vec<_> = (0..cover.places.len() as u32).collect();
            sources.sort_by_key(|&element| cover.places[element as usize]);
            let value = self.vector(store.operand(0));
            for (piece, address) in sources.chunks(cover.length as usize).zip(addresses) {
                self.builder.store(self.pick(value, piece.iter().copied()), address, 1);
            }
            None
        };
        self.either(holds, covered, || self.scatter(store))
    }

    /// Whether all lanes are active and lie as predicted, and if so where each piece is.
    fn locate(&self, cover: &Cover) -> (Value, Vec<Value>) {
        let (holds, leaders) = self.test_pattern(cover.pattern);
        let piece = |&(leader, bytes)| advance(&self.builder, leaders[&leader], Value::u64(bytes));
        let holds = self.mask.map_or(holds, |mask| both(&self.builder, self.all(mask), holds));
        (holds, cover.pieces.iter().map(piece).collect())
    }

    /// Whether the active lanes lie as `pattern` says, and the address of each leader. A leader may
    /// be idle, so its address is computed with no flag that could make it poison.
    pub(super) fn test_pattern(&self, pattern: &Pattern) -> (Value, HashMap<u32, Value>) {
        let builder = &self.builder;
        let (tested, distances) = pattern.chain.last().expect("the chain starts at the address");
        let lanes = builder.freeze(self.vector(*tested));
        let ty = if tested.ty().is_pointer() { Type::i64() } else { tested.ty() };
        let numbers = match tested.ty().is_pointer() {
            true => builder.ptrtoint(lanes, ty.vector(self.width)),
            false => lanes,
        };
        let distances: Vec<_> = distances.iter().map(|&it| ty.const_int(it)).collect();
        let expected = self.pick(numbers, pattern.leaders.iter().copied());
        let expected = builder.add(expected, Value::vector(&distances));
        let is_wrong = self.active_where(builder.not(equal(builder, numbers, expected)));
        let mut holds = builder.not(self.any(is_wrong));

        let mut addresses = HashMap::new();
        for leader in BTreeSet::from_iter(pattern.leaders.iter().copied()) {
            let mut found = builder.extract_element(lanes, Value::u32(leader));
            for pair in pattern.chain.windows(2).rev() {
                let [(step, _), (from, distances)] = pair else { unreachable!("a window has two") };
                if step.is(Opcode::LLVMSExt) || step.is(Opcode::LLVMZExt) {
                    let span = distances.iter().copied().max().unwrap_or(0);
                    holds =
                        builder.and(holds, self.has_room(found, span, step.is(Opcode::LLVMSExt)));
                }
                let operand = |operand| if operand == *from { found } else { self.first(operand) };
                found = if step.is(Opcode::LLVMOr) {
                    builder.add(operand(step.operand(0)), operand(step.operand(1)))
                } else {
                    let copy = copy_with(builder, *step, operand);
                    copy.drop_poison_flags();
                    copy
                };
            }
            addresses.insert(leader, found);
        }
        (
            if pattern.is_certain && self.mask.is_none() { Value::bool(true) } else { holds },
            addresses,
        )
    }

    /// Whether `span` can be added to the 32-bit `index` with no wrapping.
    fn has_room(&self, index: Value, span: i64, is_signed: bool) -> Value {
        let (most, predicate) = match is_signed {
            true => (i32::MAX.into(), IntPredicate::LLVMIntSLE),
            false => (i64::from(u32::MAX), IntPredicate::LLVMIntULE),
        };
        self.builder.icmp(predicate, index, index.ty().const_int(most - span))
    }
}
