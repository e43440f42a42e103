//! Online autotuning of a kernel's vector width.
//!
//! Whether gathers and divergent loops run faster in vectors depends on the data and the processor,
//! which the compiler does not know. So it may compile a kernel at several widths, and the device
//! times these versions on *slices* of a real launch: runs of consecutive work-groups. All versions
//! give the same results, so any group may run in any of them, and no work is done twice.
//!
//! A *round* compares each other width with the best so far, and may take several launches. Rounds
//! are repeated, since the data may change, but so seldom that they cost a small share of the time.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sluice_abi::program::Kernel;

use crate::pool::GuidedSchedule;

/// The shortest slice whose time is believed.
const SLICE_NANOS: u64 = 25_000;
/// A slice is at least a core's share of the groups divided by this, so that the state of the
/// caches at its start matters little.
const SLICES_PER_CORE: u64 = 128;
/// In one comparison, the best version runs three slices, and the candidate the two between them.
const SLICES: u64 = 5;
/// A candidate wins if it takes less than this fraction of the best version's time.
const MARGIN: f64 = 0.92;
/// The kernel runs for this many times the cost of a round before the next.
const COOLDOWN_FACTOR: u64 = 256;
/// What a round costs even if no candidate is slower.
const LEAST_COST_NANOS: u64 = 2_000;

/// The widths that one kernel was compiled for, and which of them seems fastest.
pub struct Autotuner {
    widths: Vec<u32>,
    best: AtomicU32,
    /// Never waited for: a thread that finds it locked does no tuning.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The next candidate's place among the widths.
    next: usize,
    /// What this round of comparisons has cost so far.
    cost_nanos: u64,
    /// How long the kernel must run before the next round.
    cooldown_nanos: u64,
}

impl Autotuner {
    pub fn new(kernel: &Kernel) -> Self {
        let best = kernel.initial_width();
        let widths = kernel.cpu.candidate_widths.clone();
        Self { widths, best: AtomicU32::new(best), progress: Mutex::default() }
    }

    /// The width to run.
    pub fn best(&self) -> u32 {
        self.best.load(Relaxed)
    }

    /// Counts time in which the kernel ran, toward the start of the next round.
    pub fn count_run_time(&self, nanos: u64) {
        if self.widths.len() > 1
            && let Ok(mut progress) = self.progress.try_lock()
        {
            progress.cooldown_nanos = progress.cooldown_nanos.saturating_sub(nanos);
        }
    }

    /// If a round is due, does as much of it as the remaining `groups` allow. Those are the
    /// launch's work-groups that no thread has yet taken. `time` runs some groups at a width, and
    /// returns the nanoseconds taken.
    pub fn tune(
        &self,
        groups: &GuidedSchedule,
        cores: u64,
        mut time: impl FnMut(u32, Range<u64>) -> u64,
    ) {
        if self.widths.len() < 2 {
            return;
        }
        let Ok(mut progress) = self.progress.try_lock() else { return };
        if progress.cooldown_nanos > 0 {
            return;
        }
        // The other threads must have work for as long as a comparison takes.
        let take_slices = |count: u64, size: u64| {
            if groups.remaining() > (SLICES - 1) * size * cores {
                groups.take(count * size)
            } else {
                None
            }
        };
        // Double the size of a slice until it takes long enough to be timed.
        let mut size = groups.remaining().div_ceil(SLICES_PER_CORE * cores).max(1);
        loop {
            let Some(slice) = take_slices(1, size) else {
                progress.cooldown_nanos = COOLDOWN_FACTOR * LEAST_COST_NANOS;
                return;
            };
            if time(self.best(), slice) >= SLICE_NANOS {
                break;
            }
            size *= 2;
        }
        while let Some(&candidate) = self.widths.get(progress.next) {
            if candidate != self.best() {
                let Some(run) = take_slices(SLICES, size) else {
                    return;
                };
                progress.cost_nanos += self.compare(candidate, run, &mut time);
            }
            progress.next += 1;
        }
        let cooldown_nanos = COOLDOWN_FACTOR * (progress.cost_nanos + LEAST_COST_NANOS);
        *progress = Progress { cooldown_nanos, ..Progress::default() };
    }

    /// Runs all of `groups`, alternating between the best width and `candidate`, which becomes the
    /// best if it wins. Returns the time lost to the candidate.
    ///
    /// Each slice of the candidate is compared with the faster of its neighbours, so neither a
    /// trend in the work nor the thread's being preempted favours it.
    fn compare(
        &self,
        candidate: u32,
        groups: Range<u64>,
        time: &mut impl FnMut(u32, Range<u64>) -> u64,
    ) -> u64 {
        let (best, size) = (self.best(), (groups.end - groups.start) / SLICES);
        let slice = |index: u64| groups.start + index * size..groups.start + (index + 1) * size;
        let (before, first) = (time(best, slice(0)), time(candidate, slice(1)));
        // A candidate that is far slower gets no second slice.
        if first > before + before / 2 {
            time(best, slice(2).start..groups.end);
            return first - before;
        }
        let (between, second) = (time(best, slice(2)), time(candidate, slice(3)));
        let after = time(best, slice(4).start..groups.end);
        let candidate_nanos = first + second;
        let best_nanos = before.min(between) + between.min(after);
        if (candidate_nanos as f64) < MARGIN * best_nanos as f64 {
            self.best.store(candidate, Relaxed);
        }
        candidate_nanos.saturating_sub(best_nanos)
    }
}

#[cfg(test)]
mod tests {
    use sluice_abi::cpu::CpuKernel;

    use super::*;

    fn autotuner() -> Autotuner {
        Autotuner::new(&Kernel {
            width: 16,
            cpu: CpuKernel { candidate_widths: vec![16, 1, 8], ..CpuKernel::default() },
            ..Kernel::default()
        })
    }

    /// Tunes during a launch of `count` groups. Returns the width that each group ran at.
    fn launch(autotuner: &Autotuner, count: u64, nanos: impl Fn(u32, u64) -> u64) -> Vec<u32> {
        let (groups, mut ran) = (GuidedSchedule::new(count, 2), Vec::new());
        autotuner.tune(&groups, 2, |width, slice| {
            let time = |group| {
                assert_eq!(group, ran.len() as u64, "each group runs once");
                ran.push(width);
                nanos(width, group)
            };
            slice.map(time).sum()
        });
        assert_eq!(ran.len() as u64 + groups.remaining(), count);
        ran
    }

    #[test]
    fn the_fastest_width_wins() {
        for fastest in [1, 8, 16] {
            let autotuner = autotuner();
            launch(&autotuner, 10_000, |width, _| if width == fastest { 700 } else { 900 });
            assert_eq!(autotuner.best(), fastest);
        }
    }

    #[test]
    fn a_trend_in_the_work_wins_nothing() {
        let autotuner = autotuner();
        launch(&autotuner, 30, |_, group| 1 << (45 - group));
        assert_eq!(autotuner.best(), 16);
    }

    #[test]
    fn launches_of_few_groups_share_a_round() {
        let autotuner = autotuner();
        for _ in 0..2 {
            launch(&autotuner, 12, |width, _| if width == 8 { 100_000 } else { 200_000 });
        }
        assert_eq!(autotuner.best(), 8);
        assert_eq!(launch(&self::autotuner(), 8, |_, _| 100_000), []);
    }

    #[test]
    fn a_costly_round_is_repeated_only_after_a_long_run() {
        let (autotuner, nanos) = (autotuner(), |width, _| 1_000_000 / u64::from(width));
        assert_eq!(launch(&autotuner, 100, nanos).iter().filter(|&&width| width == 1).count(), 1);
        autotuner.count_run_time(100_000_000);
        assert_eq!(launch(&autotuner, 100, nanos), []);
        autotuner.count_run_time(200_000_000);
        assert!(launch(&autotuner, 100, nanos).contains(&1));
    }
}
