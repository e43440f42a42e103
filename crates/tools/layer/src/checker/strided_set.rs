//! An abstract domain for the offsets that kernels compute from ids and loop counters: strided
//! intervals with several strides, like linear memory access descriptors (LMADs).
//!
//! A set is `least + i * step0 + j * step1 + ...`, with each counter from 0 to a limit of its own.
//! That is exact for a tile of a matrix, where a plain interval would cover the gaps between rows.
//!
//! Invariant: each operation gives a set that holds every true result, and perhaps more.

use smallvec::{SmallVec, smallvec};

use crate::region::{Region, Repeat};

/// A first number, plus a multiple of each step. The steps are sorted by size, and each is larger
/// than all that the smaller ones can add.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StridedSet {
    pub least: i128,
    steps: SmallVec<[Step; 3]>,
}

/// Adds `size` from 0 to `times` times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Step {
    size: i128,
    times: i128,
}

impl StridedSet {
    pub fn single(value: i128) -> Self {
        Self { least: value, steps: SmallVec::new() }
    }

    /// Every integer from `least` to `most`. If they are the wrong way round, it holds only
    /// `least`.
    pub fn between(least: i128, most: i128) -> Self {
        Self::new(least, smallvec![Step { size: 1, times: most - least }])
    }

    /// Every signed integer of that width.
    pub fn any(bits: u32) -> Self {
        Self::between(-1 << (bits - 1), (1 << (bits - 1)) - 1)
    }

    /// Normalises the steps, and merges any that are too close together.
    fn new(least: i128, mut given: SmallVec<[Step; 3]>) -> Self {
        given.retain(|step| step.size > 0 && step.times > 0);
        given.sort_by_key(|step| step.size);
        let mut steps = SmallVec::<[Step; 3]>::new();
        for mut step in given {
            // Where copies of the smaller steps would meet or overlap, one finer step covers both.
            while let Some(&inner) = steps.last()
                && (step.size <= span(&steps) || step.size == inner.size * (inner.times + 1))
            {
                let size = gcd(inner.size, step.size);
                step = Step { size, times: span(&[inner, step]) / size };
                steps.pop();
            }
            steps.push(step);
        }
        debug_assert!((0..steps.len()).all(|index| steps[index].size > span(&steps[..index])));
        Self { least, steps }
    }

    pub fn most(&self) -> i128 {
        self.least + span(&self.steps)
    }

    /// Its one member, if it has just one.
    pub fn constant(&self) -> Option<i128> {
        self.steps.is_empty().then_some(self.least)
    }

    /// Whether its bounds lie within those of `other`.
    pub fn is_within(&self, other: &Self) -> bool {
        other.least <= self.least && self.most() <= other.most()
    }

    /// Whether every member is a multiple of `divisor`.
    pub fn has_divisor(&self, divisor: i128) -> bool {
        self.least % divisor == 0 && self.steps.iter().all(|step| step.size % divisor == 0)
    }

    pub fn add(&self, other: &Self) -> Self {
        Self::new(
            self.least + other.least,
            self.steps.iter().chain(&other.steps).copied().collect(),
        )
    }

    pub fn scale(&self, factor: i128) -> Self {
        let steps = self.steps.iter().map(|step| Step { size: step.size * factor.abs(), ..*step });
        Self::new((self.least * factor).min(self.most() * factor), steps.collect())
    }

    pub fn multiply(&self, other: &Self) -> Self {
        match (self.constant(), other.constant()) {
            (Some(factor), _) => other.scale(factor),
            (_, Some(factor)) => self.scale(factor),
            _ => {
                let [a, b, c, d] = [self.least, self.most(), other.least, other.most()];
                let products = [a * c, a * d, b * c, b * d];
                let least = products.into_iter().fold(i128::MAX, i128::min);
                Self::between(least, products.into_iter().fold(i128::MIN, i128::max))
            }
        }
    }

    /// Divides each member, and rounds down. `divisor` must be positive.
    pub fn divide(&self, divisor: i128) -> Self {
        debug_assert!(divisor > 0);
        let least = self.least.div_euclid(divisor);
        if self.steps.iter().all(|step| step.size % divisor == 0) {
            Self::new(
                least,
                self.steps.iter().map(|it| Step { size: it.size / divisor, ..*it }).collect(),
            )
        } else {
            Self::between(least, self.most().div_euclid(divisor))
        }
    }

    /// A set that holds the members of both.
    pub fn join(&self, other: &Self) -> Self {
        let gap = (self.least - other.least).abs();
        let least = self.least.min(other.least);
        if self.steps == other.steps {
            return Self::new(
                least,
                self.steps.iter().copied().chain([Step { size: gap, times: 1 }]).collect(),
            );
        }
        let size = self.steps.iter().chain(&other.steps).fold(gap, |size, it| gcd(size, it.size));
        Self::new(
            least,
            smallvec![Step { size, times: (self.most().max(other.most()) - least) / size }],
        )
    }

    /// A set that holds those of its members that lie from `least` to `most`. `None` if there is
    /// none.
    pub fn clip(&self, least: i128, most: i128) -> Option<Self> {
        let mut steps = self.steps.clone();
        let Some(outer) = steps.pop() else {
            return (least..=most).contains(&self.least).then(|| self.clone());
        };
        // Keep only the multiples of the largest step from which the range can be reached.
        let multiples = |to: i128| (to - self.least).div_euclid(outer.size);
        let first = (multiples(least - span(&steps) - 1) + 1).max(0);
        let last = multiples(most).min(outer.times);
        let start = self.least + first * outer.size;
        // If just one multiple is left, clip the smaller steps too. If none is, the set is empty.
        if first >= last || least > most {
            return Self { least: start, steps }.clip(least, most).filter(|_| first == last);
        }
        steps.push(Step { times: last - first, ..outer });
        Some(Self { least: start, steps })
    }

    /// Its members as offsets of bytes, without those below 0. A region is a run of bytes that
    /// repeats in rows and in slices, so it has only two strides. The gaps of any further, smaller
    /// steps are counted as part of the run.
    pub fn region(&self) -> Region {
        let mut steps = &self.steps[..];
        let mut width = 1;
        while let [inner, outer @ ..] = steps
            && (inner.size == 1 || outer.len() > 1)
        {
            (width, steps) = (width + span(&[*inner]), outer);
        }
        let [rows, slices] = [0, 1].map(|index| {
            let Step { size, times } =
                steps.get(index).copied().unwrap_or(Step { size: 0, times: 0 });
            Repeat { count: times as u64 + 1, pitch: size as u64 }
        });
        match u64::try_from(self.least) {
            Ok(start) => Region { start, width: width as u64, rows, slices },
            Err(_) => Region::linear(0, (self.most() + 1).max(0) as u64),
        }
    }
}

/// The most that these steps can add.
fn span(steps: &[Step]) -> i128 {
    steps.iter().map(|step| step.size * step.times).sum()
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn members(set: &StridedSet) -> BTreeSet<i128> {
        set.steps.iter().fold([set.least].into(), |so_far, step| {
            (0..=step.times)
                .flat_map(|turn| so_far.iter().map(move |it| it + turn * step.size))
                .collect()
        })
    }

    fn samples() -> Vec<StridedSet> {
        let simple = [(3, 1, 0), (0, 1, 3), (-4, 2, 3), (1, 5, 2), (2, 16, 2), (0, 7, 1)];
        let simple = simple
            .map(|(least, size, times)| StridedSet::new(least, smallvec![Step { size, times }]));
        simple
            .iter()
            .flat_map(|a| simple.iter().map(|b| a.add(&b.scale(3))))
            .chain(simple.clone())
            .collect()
    }

    #[test]
    fn no_true_result_is_left_out() {
        let holds = |set: StridedSet, wanted: Vec<i128>| {
            assert!(members(&set).is_superset(&wanted.into_iter().collect()), "{set:?}")
        };
        for a in &samples() {
            let own = members(a);
            holds(a.scale(-2), own.iter().map(|x| x * -2).collect());
            holds(a.divide(4), own.iter().map(|x| x.div_euclid(4)).collect());
            for (least, most) in [(0, 0), (2, 9), (-9, 40), (17, 18), (50, 60), (5, 4)] {
                let wanted = own.iter().copied().filter(|x| (least..=most).contains(x)).collect();
                holds(a.clip(least, most).unwrap_or(StridedSet::single(-99)), wanted);
            }
            for &byte in own.range(0..) {
                assert!(
                    a.region().first_within(&(byte as u64..byte as u64 + 1)).is_some(),
                    "{a:?}"
                );
            }
            for b in samples().iter().step_by(5) {
                let pairs =
                    || own.iter().flat_map(|&x| members(b).into_iter().map(move |y| (x, y)));
                holds(a.add(b), pairs().map(|(x, y)| x + y).collect());
                holds(a.join(b), pairs().flat_map(|(x, y)| [x, y]).collect());
            }
        }
    }

    #[test]
    fn a_tile_of_a_matrix_is_exact() {
        let (x, y, bytes) =
            (StridedSet::between(8, 15), StridedSet::between(2, 5), StridedSet::between(0, 3));
        let tile = y.scale(16).add(&x).scale(4).add(&bytes);
        assert_eq!(tile.region().bounds(), 160..384);
        assert_eq!((tile.region().width, tile.region().rows), (32, Repeat { count: 4, pitch: 64 }));
    }
}
