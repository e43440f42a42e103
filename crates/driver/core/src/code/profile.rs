//! What sampling shows of a variant: whether it is hot, what its launches have in common, and
//! whether it is slower than the variant that it replaced.
//!
//! A launch is sampled each time that the variant has run for another *period*, which is about as
//! long as compiling it takes. The stretch between two samples is a *window*.

use sluice_abi::facts::Facts;
use sluice_device::RunTime;

/// A variant is hot after this many periods, so compiling takes at most about this part of the
/// time.
const PERIODS_WHEN_HOT: u64 = 10;
/// One long launch may earn the time, but it takes several to show what stays the same.
const FEWEST_SAMPLES: u32 = 3;
/// A variant's speed is that of the best of its last so many windows, since whatever disturbs a
/// window makes it slower.
const WINDOWS: usize = 3;
/// A variant is clearly slower than another if it takes this many times as long.
const CLEARLY_SLOWER: f64 = 1.2;

#[derive(Default)]
pub struct Profile {
    /// The run time at the last sample.
    last: RunTime,
    /// The nanoseconds for each work-item in the latest windows.
    costs: Vec<f64>,
    /// The rest counts from when it was last found hot.
    cold_nanos: u64,
    samples: u32,
    common: Option<Facts>,
}

impl Profile {
    /// Adds a launch of which `seen` holds, when the variant has run for `time` in all. If that
    /// makes it hot, this gives what the samples have in common, and starts afresh.
    pub fn sample(&mut self, seen: Facts, time: RunTime, period_nanos: u64) -> Option<Facts> {
        if time.nanos > self.last.nanos && time.items > self.last.items {
            let (nanos, items) = (time.nanos - self.last.nanos, time.items - self.last.items);
            self.costs.insert(0, nanos as f64 / items as f64);
            self.costs.truncate(WINDOWS);
            self.last = time;
        }
        self.common = Some(self.common.take().map_or(seen.clone(), |common| common.meet(&seen)));
        self.samples += 1;
        let has_earned = time.nanos >= self.cold_nanos + PERIODS_WHEN_HOT * period_nanos;
        if !has_earned || self.samples < FEWEST_SAMPLES {
            return None;
        }
        (self.cold_nanos, self.samples) = (time.nanos, 0);
        self.common.take()
    }

    fn cost(&self) -> Option<f64> {
        self.costs.iter().copied().reduce(f64::min).filter(|_| self.costs.len() == WINDOWS)
    }
}

/// Where a new hot variant stands against the *incumbent*, which it is to replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It runs, and is being timed.
    OnTrial,
    /// It seemed slower. But the launches may have changed meanwhile, as when they depend on their
    /// data, so the incumbent is being timed again.
    Suspended,
    Accepted,
    Rejected,
}

impl Standing {
    pub fn may_run(self) -> bool {
        matches!(self, Self::OnTrial | Self::Accepted)
    }

    /// The standing after a sample of either variant.
    pub fn next(self, own: &Profile, incumbent: &mut Profile) -> Self {
        let Some((cost, other)) = own.cost().zip(incumbent.cost()) else { return self };
        match (self, cost > other * CLEARLY_SLOWER) {
            (Self::OnTrial, true) => {
                incumbent.costs.clear();
                Self::Suspended
            }
            (Self::Suspended, true) => Self::Rejected,
            (Self::OnTrial | Self::Suspended, false) => Self::Accepted,
            (Self::Accepted | Self::Rejected, _) => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use sluice_abi::facts::KnownArgument;

    use super::*;

    const PERIOD: u64 = 1000;

    /// Samples a launch with these arguments, after so many more nanoseconds for 100 work-items.
    fn sample(profile: &mut Profile, nanos: u64, arguments: &[u64]) -> Option<Facts> {
        let known = |(&value, index)| KnownArgument { index, value };
        let arguments = arguments.iter().zip(0..).map(known).collect();
        let time = RunTime { nanos: profile.last.nanos + nanos, items: profile.last.items + 100 };
        profile.sample(Facts { arguments, ..Facts::default() }, time, PERIOD)
    }

    #[test]
    fn a_variant_is_hot_for_what_stayed_the_same_once_it_has_earned_the_time() {
        let mut profile = Profile::default();
        for constant in [7, 8] {
            for step in 1..PERIODS_WHEN_HOT {
                assert_eq!(sample(&mut profile, PERIOD, &[step, constant]), None);
            }
            let facts = sample(&mut profile, PERIOD, &[0, constant]).unwrap();
            assert_eq!(facts.arguments, [KnownArgument { index: 1, value: constant }]);
        }
    }

    #[test]
    fn one_long_launch_does_not_show_what_stays_the_same() {
        assert_eq!(sample(&mut Profile::default(), 1000 * PERIOD, &[1]), None);
    }

    /// The standings of a variant with these windows, if the incumbent's take 1000 ns before it and
    /// `later` after it.
    fn trial(windows: [u64; WINDOWS], later: u64) -> Vec<Standing> {
        let (mut own, mut incumbent) = (Profile::default(), Profile::default());
        (0..WINDOWS).for_each(|_| drop(sample(&mut incumbent, 1000, &[])));
        let mut standings = vec![Standing::OnTrial];
        for step in 0..3 * WINDOWS {
            let standing = *standings.last().unwrap();
            match standing.may_run() {
                true => sample(&mut own, windows[step % WINDOWS], &[]),
                false => sample(&mut incumbent, later, &[]),
            };
            standings.push(standing.next(&own, &mut incumbent));
        }
        standings.dedup();
        standings
    }

    #[test]
    fn only_a_variant_that_is_clearly_slower_twice_is_rejected() {
        use Standing::*;
        assert_eq!(trial([9000, 1100, 5000], 1000), [OnTrial, Accepted]);
        assert_eq!(trial([2000; 3], 1900), [OnTrial, Suspended, Accepted]);
        assert_eq!(trial([2000; 3], 1000), [OnTrial, Suspended, Rejected]);
    }
}
