//! Finds the fastest variant of a kernel by timing the variants on slices of a real launch.
//!
//! Whether gathers and uneven loops run faster in vectors depends on the data and the processor,
//! which the compiler does not know. All variants give the same results, so any group may run in
//! any of them, and no work is done twice.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sluice_abi::program::Kernel;

use crate::pool::Claims;

/// The shortest slice whose time is believed.
const SLICE_NANOS: u64 = 25_000;
/// A slice is at least this part of a core's work, which evens out the state of the caches.
const SLICES_PER_CORE: u64 = 128;
/// In a duel, the best variant runs three slices, and its challenger the two between them.
const SLICES: u64 = 5;
/// A challenger wins with less than this part of the time.
const MARGIN: f64 = 0.92;
/// The kernel runs for this many times the cost of a trial before the next.
const REST: u64 = 256;
/// What a trial costs even if no challenger is slower.
const LEAST_COST_NANOS: u64 = 2_000;

/// What is known of one kernel's variants.
pub struct Trial {
    widths: Vec<u32>,
    best: AtomicU32,
    /// Never waited for: a thread that finds it taken holds no trial.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The next challenger's place among the widths.
    next: usize,
    /// What this round of duels has cost so far.
    cost_nanos: u64,
    /// How long the kernel must run before the next round.
    rest_nanos: u64,
}

impl Trial {
    pub fn new(kernel: &Kernel) -> Self {
        let best = kernel.rival_widths.first().copied().unwrap_or(kernel.width);
        let widths = kernel.rival_widths.clone();
        Self { widths, best: AtomicU32::new(best), progress: Mutex::default() }
    }

    /// The width to run.
    pub fn best(&self) -> u32 {
        self.best.load(Relaxed)
    }

    /// Counts time in which the kernel ran.
    pub fn rest(&self, nanos: u64) {
        if self.widths.len() > 1
            && let Ok(mut progress) = self.progress.try_lock()
        {
            progress.rest_nanos = progress.rest_nanos.saturating_sub(nanos);
        }
    }

    /// If a trial is due, holds as much of it as `groups` has room for. `time` runs some groups at
    /// a width, and gives the nanoseconds taken.
    pub fn hold(&self, groups: &Claims, cores: u64, mut time: impl FnMut(u32, Range<u64>) -> u64) {
        if self.widths.len() < 2 {
            return;
        }
        let Some(mut progress) = self.progress.try_lock().ok().filter(|it| it.rest_nanos == 0)
        else {
            return;
        };
        // The other threads must have work for as long as a duel takes.
        let has_room = |size| groups.left() > (SLICES - 1) * size * cores;
        let mut size = groups.left().div_ceil(SLICES_PER_CORE * cores).max(1);
        loop {
            let Some(slice) = has_room(size).then(|| groups.take(size)).flatten() else {
                progress.rest_nanos = REST * LEAST_COST_NANOS;
                return;
            };
            if time(self.best(), slice) >= SLICE_NANOS {
                break;
            }
            size *= 2;
        }
        while let Some(&challenger) = self.widths.get(progress.next) {
            if challenger != self.best() {
                let Some(run) = has_room(size).then(|| groups.take(SLICES * size)).flatten() else {
                    return;
                };
                progress.cost_nanos += self.duel(challenger, run, &mut time);
            }
            progress.next += 1;
        }
        let rest_nanos = REST * (progress.cost_nanos + LEAST_COST_NANOS);
        *progress = Progress { rest_nanos, ..Progress::default() };
    }

    /// Runs all of `groups`, and returns the time lost. A challenger's slice is compared with the
    /// faster of its neighbours, so neither a trend in the work nor a lost time slice favours it.
    fn duel(
        &self,
        challenger: u32,
        groups: Range<u64>,
        time: &mut impl FnMut(u32, Range<u64>) -> u64,
    ) -> u64 {
        let (best, size) = (self.best(), (groups.end - groups.start) / SLICES);
        let slice = |index: u64| groups.start + index * size..groups.start + (index + 1) * size;
        let (before, first) = (time(best, slice(0)), time(challenger, slice(1)));
        if first > before + before / 2 {
            time(best, slice(2).start..groups.end);
            return first - before;
        }
        let (between, second) = (time(best, slice(2)), time(challenger, slice(3)));
        let after = time(best, slice(4).start..groups.end);
        let (theirs, ours) = (first + second, before.min(between) + between.min(after));
        if (theirs as f64) < MARGIN * ours as f64 {
            self.best.store(challenger, Relaxed);
        }
        theirs.saturating_sub(ours)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trial() -> Trial {
        Trial::new(&Kernel { width: 16, rival_widths: vec![16, 1, 8], ..Kernel::default() })
    }

    /// Holds a trial in a launch of `count` groups. Returns the width that each group ran at.
    fn launch(trial: &Trial, count: u64, nanos: impl Fn(u32, u64) -> u64) -> Vec<u32> {
        let (groups, mut ran) = (Claims::new(count, 2), Vec::new());
        trial.hold(&groups, 2, |width, slice| {
            let time = |group| {
                assert_eq!(group, ran.len() as u64, "each group runs once");
                ran.push(width);
                nanos(width, group)
            };
            slice.map(time).sum()
        });
        assert_eq!(ran.len() as u64 + groups.left(), count);
        ran
    }

    #[test]
    fn the_fastest_width_wins() {
        for fastest in [1, 8, 16] {
            let trial = trial();
            launch(&trial, 10_000, |width, _| if width == fastest { 700 } else { 900 });
            assert_eq!(trial.best(), fastest);
        }
    }

    #[test]
    fn a_trend_in_the_work_wins_nothing() {
        let trial = trial();
        launch(&trial, 30, |_, group| 1 << (45 - group));
        assert_eq!(trial.best(), 16);
    }

    #[test]
    fn launches_of_few_groups_share_a_trial() {
        let trial = trial();
        for _ in 0..2 {
            launch(&trial, 12, |width, _| if width == 8 { 100_000 } else { 200_000 });
        }
        assert_eq!(trial.best(), 8);
        assert_eq!(launch(&self::trial(), 8, |_, _| 100_000), []);
    }

    #[test]
    fn a_costly_trial_is_repeated_only_after_a_long_run() {
        let (trial, nanos) = (trial(), |width, _| 1_000_000 / u64::from(width));
        assert_eq!(launch(&trial, 100, nanos).iter().filter(|&&width| width == 1).count(), 1);
        trial.rest(100_000_000);
        assert_eq!(launch(&trial, 100, nanos), []);
        trial.rest(200_000_000);
        assert!(launch(&trial, 100, nanos).contains(&1));
    }
}
