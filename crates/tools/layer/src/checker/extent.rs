//! Finds the bytes that one access of a kernel may touch in a launch, by abstract interpretation
//! over strided sets of integers.
//!
//! The compiler gives each kernel a *footprint*: for each access, formulas for its offset and size,
//! and the *guards*, or branch conditions, under which it is made. Here the formulas are evaluated
//! with the launch's arguments and ND-range, with each work-item id standing for all its values.
//! Each guard first narrows the two values that it compares, and the values from which those are
//! computed.
//!
//! The result is an over-approximation. One that is far too large is marked as imprecise.
//!
//! A `StridedSet` holds the numbers `least + i * step0 + j * step1 + ...`, with each counter from 0
//! to a limit of its own. A `ValueId` is a formula's index in the footprint, and a `Region` is a
//! run of bytes or a box of rows and slices.

use sluice_abi::footprint::{
    Access, Footprint, Formula, Guard, Operation, Query, Relation, ValueId,
};

use super::strided_set::StridedSet;
use crate::Map;
use crate::command::NdRange;
use crate::region::Region;

/// A formula nested deeper than this may be anything.
const MOST_DEPTH: u32 = 48;
/// A range that is rounded up to whole groups may seem to overrun a small buffer by this many
/// bytes, and still count as precise.
const LEAST_MARGIN: i128 = 64 << 10;

/// The bytes that an access may touch.
pub struct Extent {
    pub region: Region,
    /// Whether the formulas allow far more than it can really touch.
    pub is_imprecise: bool,
    /// Its first byte, if it is imprecise only in where it ends.
    pub first: Option<Region>,
}

/// Confines a value to a part of its range, for one case of a case split.
#[derive(Clone, Copy, PartialEq)]
pub struct Subrange {
    pub id: ValueId,
    pub least: i128,
    pub most: i128,
}

/// Evaluates a footprint's formulas for one launch.
pub struct Evaluator<'a> {
    pub footprint: &'a Footprint,
    /// The bytes of the kernel's arguments, laid out as the compiler has them.
    block: &'a [u8],
    range: NdRange,
    /// The guards and subranges that are being assumed.
    guards: &'a [Guard],
    case: Vec<Subrange>,
    /// Whether they can all hold.
    is_feasible: bool,
    /// The least and most that follow from those, for each value that they narrow.
    bounds: Map<ValueId, (i128, i128)>,
    /// A memo of the values that have been evaluated under those bounds.
    found: Map<ValueId, StridedSet>,
}

impl<'a> Evaluator<'a> {
    pub fn new(footprint: &'a Footprint, block: &'a [u8], range: NdRange) -> Self {
        Self {
            footprint,
            block,
            range,
            guards: &[],
            case: Vec::new(),
            is_feasible: true,
            bounds: Map::default(),
            found: Map::default(),
        }
    }

    /// Assumes these guards and subranges, and no others. Returns whether they can all hold.
    pub fn suppose(&mut self, guards: &'a [Guard], case: &[Subrange]) -> bool {
        if self.guards != guards || self.case != case {
            self.bounds.clear();
            self.found.clear();
            self.is_feasible = case.iter().all(|it| self.bound(it.id, it.least, it.most).is_some())
                && guards.iter().all(|guard| self.assume(*guard).is_some());
            (self.guards, self.case) = (guards, case.to_vec());
        }
        self.is_feasible
    }

    /// What a value may be, under what is supposed.
    pub fn range_of(&mut self, id: ValueId) -> StridedSet {
        self.value(id, 0)
    }

    /// The bytes that `access` may touch in this case, in a buffer of `size`. `None` if it is never
    /// made.
    pub fn extent(&mut self, access: &'a Access, case: &[Subrange], size: u64) -> Option<Extent> {
        if !self.suppose(&access.guards, case) {
            return None;
        }
        let (last, bytes) = (i128::from(size) - 1, self.value(access.bytes, 0).most());
        let starts = self.value(access.offset, 0);
        // No kernel means to go far outside its buffer, so some limit has not been understood.
        let margin = last.max(LEAST_MARGIN);
        let lacks_start = starts.least < -margin || self.is_from_data(access.offset);
        let is_imprecise = lacks_start || starts.most() + bytes > last + margin;
        let starts = starts.clip(0, last)?;
        let region = starts.add(&StridedSet::between(0, bytes - 1)).clip(0, last)?.region();
        // What lies beyond a sub-buffer is not the kernel's to touch.
        let region = if region.bounds().end > size {
            Region::linear(region.start, size - region.start)
        } else {
            region
        };
        let first = Region::linear(region.start, region.width.min(1));
        Some(Extent {
            region,
            is_imprecise,
            first: (is_imprecise && !lacks_start).then_some(first),
        })
    }

    /// Whether a value depends on one that is unknown, such as one that the kernel loads.
    fn is_from_data(&self, id: ValueId) -> bool {
        // A value's operands have lower ids, so one pass downwards visits all that it is made from.
        let mut is_part = vec![false; id as usize];
        is_part.push(true);
        while let Some(is_wanted) = is_part.pop() {
            match self.footprint.values[is_part.len()].0 {
                _ if !is_wanted => {}
                Formula::Unknown => return true,
                Formula::Resize(a) | Formula::ZeroExtend(a) => is_part[a as usize] = true,
                Formula::Binary(_, a, b) | Formula::Choice(_, a, b) => {
                    (is_part[a as usize], is_part[b as usize]) = (true, true)
                }
                Formula::Constant(_) | Formula::Argument(_) | Formula::Query(..) => {}
            }
        }
        false
    }

    /// Narrows the values that `guard` compares. `None` if it cannot hold.
    fn assume(&mut self, Guard(left, relation, right): Guard) -> Option<()> {
        let (a, b) = (self.value(left, 0), self.value(right, 0));
        match relation {
            Relation::Equal => {
                self.bound(left, b.least, b.most())?;
                self.bound(right, a.least, a.most())
            }
            // `Until` is the test `i != end` that ends a loop, which bounds its counter.
            Relation::Unequal | Relation::Until => match b.constant() {
                Some(end) if relation == Relation::Until && self.must_meet(left, end, 1) => {
                    self.bound(left, a.least, end - 1)
                }
                Some(end) if relation == Relation::Until && self.must_meet(left, end, -1) => {
                    self.bound(left, end + 1, a.most())
                }
                Some(end) if end == a.least => self.bound(left, end + 1, a.most()),
                Some(end) if end == a.most() => self.bound(left, a.least, end - 1),
                _ => Some(()),
            },
            Relation::Less { or_equal, is_signed } if is_signed || b.least >= 0 => {
                let (gap, least) =
                    (i128::from(!or_equal), if is_signed { a.least } else { a.least.max(0) });
                self.bound(left, least, b.most() - gap)?;
                self.bound(right, least + gap, b.most())
            }
            Relation::Less { .. } => Some(()),
        }
    }

    /// Whether a loop's counter, which goes in the direction of `sign`, comes to `end` from each of
    /// its starts. A counter that starts beyond `end`, or steps over it, is not bounded by the test
    /// `!= end`.
    fn must_meet(&mut self, counter: ValueId, end: i128, sign: i128) -> bool {
        let Formula::Binary(Operation::Count, start, step) =
            self.footprint.values[counter as usize].0
        else {
            return false;
        };
        let ahead = self.value(start, 0).scale(-1).add(&StridedSet::single(end)).scale(sign);
        let step = self.value(step, 0).constant().map(|step| step * sign);
        ahead.least >= 0 && step.is_some_and(|step| step > 0 && ahead.has_divisor(step))
    }

    /// Narrows a value to lie from `least` to `most`, and propagates that backwards through casts
    /// and added constants. `None` if it cannot lie there.
    fn bound(&mut self, id: ValueId, least: i128, most: i128) -> Option<()> {
        let value = self.value(id, 0);
        let narrowed = value.clip(least, most)?;
        if least <= value.least && value.most() <= most {
            return Some(());
        }
        let (least, most) = (least.max(narrowed.least), most.min(narrowed.most()));
        let (formula, bits) = self.footprint.values[id as usize];
        let source = match formula {
            Formula::Resize(source) | Formula::ZeroExtend(source) => Some((source, 0)),
            Formula::Binary(Operation::Add, a, b) => {
                let (first, second) = (self.value(a, 0).constant(), self.value(b, 0).constant());
                second.map(|addend| (a, addend)).or(first.map(|addend| (b, addend)))
            }
            _ => None,
        };
        if let Some((source, addend)) = source {
            let exact = self.value(source, 0).add(&StridedSet::single(addend));
            let changes_sign = matches!(formula, Formula::ZeroExtend(_)) && exact.least < 0;
            if exact.is_within(&StridedSet::any(bits)) && !changes_sign {
                self.bound(source, least - addend, most - addend)?;
            }
        }
        let (old_least, old_most) = self.bounds.get(&id).copied().unwrap_or((least, most));
        self.bounds.insert(id, (least.max(old_least), most.min(old_most)));
        // Only values with higher ids can be made from this one.
        self.found.retain(|&other, _| other < id);
        Some(())
    }

    /// The set that holds every value of `id`.
    fn value(&mut self, id: ValueId, depth: u32) -> StridedSet {
        if let Some(found) = self.found.get(&id) {
            return found.clone();
        }
        let (formula, bits) = self.footprint.values[id as usize];
        let any = StridedSet::any(bits);
        let exact = if depth < MOST_DEPTH { self.evaluate(formula, bits, depth + 1) } else { None };
        // What does not fit has wrapped around.
        let mut value = exact.filter(|exact| exact.is_within(&any)).unwrap_or(any);
        if let Some(&(least, most)) = self.bounds.get(&id) {
            value = value.clip(least, most).unwrap_or(value);
        }
        self.found.insert(id, value.clone());
        value
    }

    fn evaluate(&mut self, formula: Formula, bits: u32, depth: u32) -> Option<StridedSet> {
        match formula {
            Formula::Unknown => None,
            Formula::Constant(value) => Some(StridedSet::single(value.into())),
            Formula::Argument(offset) => {
                let bytes = self.block.get(offset as usize..)?.get(..bits as usize / 8)?;
                // It is little-endian, and is sign-extended.
                let sign = i128::from(*bytes.last()? as i8) >> 8;
                Some(StridedSet::single(
                    bytes.iter().rfold(sign, |high, &byte| high << 8 | i128::from(byte)),
                ))
            }
            Formula::Query(query, dimension) => Some(self.query(query, dimension.into())),
            Formula::Resize(source) => Some(self.value(source, depth)),
            Formula::ZeroExtend(source) => Some(match self.value(source, depth) {
                value if value.least >= 0 => value,
                _ => StridedSet::between(0, (1 << self.footprint.values[source as usize].1) - 1),
            }),
            Formula::Binary(operation, a, b) => {
                operate(operation, &self.value(a, depth), &self.value(b, depth), bits)
            }
            Formula::Choice(guard, a, b) => Some(match self.outcome(guard, depth) {
                Some(holds) => self.value(if holds { a } else { b }, depth),
                None => self.value(a, depth).join(&self.value(b, depth)),
            }),
        }
    }

    /// Whether a comparison holds, if it is of two single numbers.
    fn outcome(&mut self, Guard(left, relation, right): Guard, depth: u32) -> Option<bool> {
        let (a, b) = (self.value(left, depth).constant()?, self.value(right, depth).constant()?);
        Some(match relation {
            Relation::Equal => a == b,
            Relation::Unequal | Relation::Until => a != b,
            Relation::Less { or_equal, .. } if a == b => or_equal,
            Relation::Less { is_signed: true, .. } => a < b,
            Relation::Less { is_signed: false, .. } => (a as u128) < b as u128,
        })
    }

    /// The values of a work-item function, such as `get_global_id`.
    fn query(&self, query: Query, dimension: usize) -> StridedSet {
        let NdRange { offset, global, local } = self.range;
        let (offset, global) =
            (i128::from(offset[dimension]), i128::from(global[dimension]).max(1));
        // A correct program is correct for any size that the driver may choose, so take a likely
        // one.
        let likely = if dimension == 0 { 1 << global.trailing_zeros().min(6) } else { 1 };
        let local = local.map_or(likely, |local| i128::from(local[dimension]).max(1));
        let groups = (global + local - 1) / local;
        match query {
            Query::GlobalId => StridedSet::between(offset, offset + global - 1),
            Query::GlobalSize => StridedSet::single(global),
            Query::GlobalOffset => StridedSet::single(offset),
            Query::LocalId => StridedSet::between(0, local - 1),
            Query::LocalSize => StridedSet::between(global - (groups - 1) * local, local),
            Query::GroupId => StridedSet::between(0, groups - 1),
            Query::GroupCount => StridedSet::single(groups),
        }
    }
}

/// The transfer function of a binary operation. `None` if the result may be anything.
fn operate(operation: Operation, a: &StridedSet, b: &StridedSet, bits: u32) -> Option<StridedSet> {
    let power = || b.constant().filter(|shift| (0..63).contains(shift)).map(|shift| 1 << shift);
    let divisor = || b.constant().filter(|&divisor| divisor > 0 && a.least >= 0);
    let remainder = |divisor: i128| match a.divide(divisor).constant() {
        Some(times) => a.add(&StridedSet::single(-times * divisor)),
        None => StridedSet::between(0, divisor - 1),
    };
    Some(match operation {
        Operation::Add => a.add(b),
        Operation::Subtract => a.add(&b.scale(-1)),
        Operation::Multiply => a.multiply(b),
        Operation::ShiftLeft => a.scale(power()?),
        Operation::Divide => a.divide(divisor()?),
        Operation::Remainder => remainder(divisor()?),
        Operation::ShiftRight => a.divide(power().filter(|_| a.least >= 0)?),
        Operation::And => {
            let mask = b.constant().filter(|&mask| mask > 0)?;
            // A mask that is one run of ones acts as a remainder, rounded down to a multiple of
            // `unit`. Compilers make such masks when a remainder or a narrowing cast is then
            // scaled.
            let unit = 1 << mask.trailing_zeros();
            match (mask + unit).count_ones() {
                1 => remainder(mask + unit).divide(unit).scale(unit),
                _ => StridedSet::between(0, mask),
            }
        }
        Operation::Minimum => StridedSet::between(a.least.min(b.least), a.most().min(b.most())),
        Operation::UnsignedMinimum if a.least.min(b.least) >= 0 => {
            return operate(Operation::Minimum, a, b, bits);
        }
        Operation::UnsignedMinimum => {
            StridedSet::between(0, [a, b].into_iter().find(|it| it.least >= 0)?.most())
        }
        Operation::Maximum => StridedSet::between(a.least.max(b.least), a.most().max(b.most())),
        Operation::UnsignedMaximum if a.least.min(b.least) >= 0 => {
            return operate(Operation::Maximum, a, b, bits);
        }
        // `Either` is one of its two operands, but it is not known which.
        Operation::UnsignedMaximum | Operation::Either => a.join(b),
        Operation::Count => {
            // A loop counter that starts in `a` and steps by `b`. It is taken to stop before it
            // wraps around.
            let any = StridedSet::any(bits);
            let (step, room) = match (b.least, b.most()) {
                (0.., _) => (b.constant().unwrap_or(1), any.most() - a.most()),
                (_, ..0) => (b.constant().unwrap_or(-1), any.least - a.least),
                _ => return None,
            };
            a.add(&StridedSet::between(0, room.checked_div(step).unwrap_or(0)).scale(step))
        }
    })
}
