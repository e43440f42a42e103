//! Makes the bounds of a kernel's access more precise by case splitting, also called trace
//! partitioning.
//!
//! The bytes that an access may touch are found by evaluating its offset over ranges of values. In
//! `if (i < min(64, n - base)) a[base + i]`, the largest `base` and the largest `i` never come
//! together, which ranges cannot express. So the access is evaluated once for each of three cases:
//! the leading *tiles* (values of `base`) in which the guard admits the same values of `i`, the
//! next tile, which is the partial one, and the rest. A guard such as `i != pivot` gives two cases,
//! one on each side.
//!
//! A *guard* is a branch condition under which the access is made, and an [`Extent`] is the set of
//! bytes that results. The compiler describes each value by a formula, in which `Count` is a loop
//! counter with its start and step.
//!
//! The `Evaluator` computes the range of each formula for one launch, and its `suppose` sets the
//! guards and the case that it assumes. An extent is *imprecise* if it is far larger than what the
//! access can really touch.
//!
//! Invariant: the cases cover every tile, so a poor choice of them loses only precision.

use std::collections::BTreeSet;

use sluice_abi::footprint::{Access, Formula, Guard, Operation, Query, Relation, ValueId};

use super::extent::{Evaluator, Extent, Subrange};
use crate::region::Region;

/// Enough for tiles of three dimensions.
const MOST_CASES: usize = 27;

/// The parts of their ranges to which some values are confined.
type Case = Vec<Subrange>;

/// The bytes that `access` may touch in a buffer of `size`.
pub fn extents<'a>(evaluator: &mut Evaluator<'a>, access: &'a Access, size: u64) -> Vec<Extent> {
    let whole = match evaluator.extent(access, &[], size) {
        Some(whole) if !whole.is_imprecise => whole,
        other => return Vec::from_iter(other),
    };
    let mut cases = vec![Case::new()];
    for (index, &guard) in access.guards.iter().enumerate() {
        let earlier = &access.guards[..index];
        if cases.len() * 3 <= MOST_CASES
            && let Some(limit) = Limit::of(evaluator, earlier, guard)
        {
            cases = cases.iter().flat_map(|case| limit.split(evaluator, case)).collect();
        } else if cases.len() * 2 <= MOST_CASES
            && let Some(sides) = sides_of_gap(evaluator, earlier, guard)
        {
            let with = |case: &Case| sides.map(|side| [case, &[side][..]].concat());
            cases = cases.iter().flat_map(with).collect();
        }
    }
    if cases == [[]] {
        return vec![whole];
    }
    let mut extents =
        Vec::from_iter(cases.iter().filter_map(|it| evaluator.extent(access, it, size)));
    extents.dedup_by(|next, last| {
        let Some(both) = joined(last.region, next.region) else { return false };
        last.region = both;
        true
    });
    extents
}

/// The values below and above the one that a guard such as `i != pivot` leaves out of a range.
fn sides_of_gap<'a>(
    evaluator: &mut Evaluator<'a>,
    earlier: &'a [Guard],
    guard: Guard,
) -> Option<[Subrange; 2]> {
    let Guard(left, Relation::Unequal, right) = guard else { return None };
    evaluator.suppose(earlier, &[]);
    for (id, skipped) in [(left, right), (right, left)] {
        let range = evaluator.range_of(id);
        let Some(gap) = evaluator.range_of(skipped).constant() else { continue };
        let is_index = !variables(&evaluator.footprint.values, id).is_empty();
        if is_index && range.least <= gap && gap <= range.most() {
            let sides = [(range.least, gap - 1), (gap + 1, range.most())];
            return Some(sides.map(|(least, most)| Subrange { id, least, most }));
        }
    }
    None
}

/// Two runs of bytes as one, if there is no gap in or between them.
fn joined(first: Region, second: Region) -> Option<Region> {
    let (a, b) = (first.bounds(), second.bounds());
    let are_runs = first.bytes() == a.end - a.start && second.bytes() == b.end - b.start;
    if !are_runs || !(a.start..=a.end).contains(&b.start) {
        return None;
    }
    Some(Region::linear(a.start, a.end.max(b.end) - a.start))
}

/// A guard `index < end` whose effect differs from tile to tile.
struct Limit<'a> {
    /// The access's guards before this one.
    earlier: &'a [Guard],
    index: ValueId,
    end: ValueId,
    /// The group's id, or the loop's counter, that says which tile it is.
    tile: ValueId,
    /// Whether the tile is part of `end`, as in `i < n - base`, and not as in `base + i < n`.
    moves_end: bool,
}

impl<'a> Limit<'a> {
    /// `None` unless `guard` has that form.
    fn of(evaluator: &mut Evaluator<'a>, earlier: &'a [Guard], guard: Guard) -> Option<Self> {
        let Guard(index, Relation::Less { .. }, end) = guard else { return None };
        let values = &evaluator.footprint.values;
        let (of_index, of_end) = (variables(values, index), variables(values, end));
        let moves_end = !of_end.is_empty();
        if !moves_end && of_index.len() <= 1 {
            return None;
        }
        let candidates = if moves_end { of_end } else { of_index };
        evaluator.suppose(earlier, &[]);
        // The tile is told by a group's id, or else by the loop counter with the largest step.
        let coarseness = |id: ValueId| match values[id as usize].0 {
            Formula::Query(Query::GroupId, _) => Some((i128::MAX, id)),
            Formula::Binary(Operation::Count, _, step) => {
                Some((evaluator.range_of(step).least, id))
            }
            _ => None,
        };
        let (_, tile) = candidates.into_iter().filter_map(coarseness).max()?;
        Some(Self { earlier, index, end, tile, moves_end })
    }

    /// Splits `case` in up to three, after a binary search for the last tile that is treated like
    /// the first.
    fn split(&self, evaluator: &mut Evaluator<'a>, case: &Case) -> Vec<Case> {
        evaluator.suppose(self.earlier, case);
        let tiles = evaluator.range_of(self.tile);
        let (least, most) = (tiles.least, tiles.most());
        let within = |least, most| [case, &[Subrange { id: self.tile, least, most }][..]].concat();
        let (mut alike, mut unlike) = (least - 1, most + 1);
        while unlike - alike > 1 {
            let middle = alike + (unlike - alike) / 2;
            if self.treats_alike(evaluator, &within(least, middle)) {
                alike = middle;
            } else {
                unlike = middle;
            }
        }
        let Some(next) = tiles.clip(unlike, most).map(|rest| rest.least) else {
            return vec![case.clone()];
        };
        let ranges = [(least, alike), (next, next), (next + 1, most)];
        ranges
            .into_iter()
            .filter(|(from, to)| from <= to)
            .map(|(from, to)| within(from, to))
            .collect()
    }

    /// Whether the guard lets the same indices through in all the tiles of `case`.
    fn treats_alike(&self, evaluator: &mut Evaluator<'a>, case: &Case) -> bool {
        if !evaluator.suppose(self.earlier, case) {
            return true;
        }
        let (index, end) = (evaluator.range_of(self.index), evaluator.range_of(self.end));
        index.most() < end.least || self.moves_end && end.constant().is_some()
    }
}

/// The ids and loop counters that a value is made from.
fn variables(values: &[(Formula, u32)], id: ValueId) -> Vec<ValueId> {
    let (mut parts, mut variables) = (BTreeSet::from([id]), Vec::new());
    while let Some(part) = parts.pop_last() {
        match values[part as usize].0 {
            Formula::Query(Query::GlobalId | Query::LocalId | Query::GroupId, _)
            | Formula::Binary(Operation::Count, ..) => variables.push(part),
            Formula::Resize(a) | Formula::ZeroExtend(a) => parts.extend([a]),
            Formula::Binary(_, a, b) | Formula::Choice(_, a, b) => parts.extend([a, b]),
            Formula::Unknown | Formula::Constant(_) | Formula::Argument(_) | Formula::Query(..) => {
            }
        }
    }
    variables
}
