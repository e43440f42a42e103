//! How many threads a process may keep busy, so that a machine's MPI ranks do not oversubscribe it.
//!
//! The launcher (`mpirun` or the like) binds each rank to a core, to a socket or to nothing, and no
//! variable says reliably which. So a rank reads the other ranks' affinities, and divides its own
//! processors by the number of ranks that are bound to them too. A container may also have a
//! *quota* of processor time, which the ranks divide evenly.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use sluice_os::affinity::{self, MAX_PROCESSORS, Processors};

use crate::{Launcher, Rank};

/// How many threads to run: one for each usable processor that the quota allows, or in an MPI job
/// this rank's share of those.
///
/// It reads several files.
pub fn threads() -> usize {
    let Some(rank) = Rank::current().filter(|rank| rank.local_count > 1) else {
        // If OpenMP has bound this thread, count the processors that the process had before that.
        return match affinity::before_openmp() {
            Some(all) => all.len().min(quota().unwrap_or(usize::MAX)).max(1),
            None => available(),
        };
    };
    let own = affinity::usable();
    if own.is_empty() {
        return (available() / rank.local_count).max(1);
    }
    let mut machine =
        Machine { ranks: rank.local_count, own, quota: quota(), ..Machine::default() };
    if let Some(launcher) = Launcher::find(rank) {
        let mut others = launcher.ranks();
        others.remove(&rank.local_index);
        machine.others = others.into_values().filter_map(affinity::of).collect();
        machine.launcher = affinity::of(launcher.process).unwrap_or_default();
    }
    machine.share()
}

/// What one rank can see of its machine.
#[derive(Default)]
struct Machine {
    /// How many ranks the machine has.
    ranks: usize,
    /// The processors that this rank may use.
    own: Processors,
    /// Those of each other rank that runs now.
    others: Vec<Processors>,
    /// Those of the launcher, which a rank inherits if the launcher does not bind it.
    launcher: Processors,
    /// How many processors' time all the ranks have between them.
    quota: Option<usize>,
}

impl Machine {
    /// How many threads this rank may run.
    fn share(&self) -> usize {
        let sets = self.others.iter().chain([&self.own, &self.launcher]);
        let all = BTreeSet::from_iter(sets.flatten()).len();
        // A rank that seems unbound may be a script, which goes on to bind the program.
        let bound = || self.others.iter().filter(|other| other.len() < all);
        let mut sharers = 1 + bound().filter(|other| !other.is_disjoint(&self.own)).count();
        if 1 + bound().count() < self.ranks {
            // Some ranks seem unbound, or are not running. Launchers spread ranks evenly unless
            // told otherwise.
            sharers = sharers.max(self.ranks.saturating_mul(self.own.len()).div_ceil(all));
        }
        let most = self.quota.map_or(usize::MAX, |quota| quota / self.ranks);
        (self.own.len() / sharers).min(most).max(1)
    }
}

fn available() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// The container's quota, in processors, if it has one.
///
/// The standard library gives only the lesser of the quota and the affinity, so it is asked on an
/// unbound thread. That is a new one, since other ranks may be looking at this one's affinity.
fn quota() -> Option<usize> {
    // If the system refuses to give the thread every processor, a quota is still found if it is
    // below the number that the thread has.
    affinity::on_new_thread((0..MAX_PROCESSORS).collect(), || {
        let allowed = available();
        (allowed < affinity::of(0)?.len()).then_some(allowed)
    })
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    const ALL: Range<usize> = 0..64;
    const FIRST_SOCKET: Range<usize> = 0..32;
    const SECOND_SOCKET: Range<usize> = 32..64;

    /// The machine as the rank of that `index` sees it, once all are running.
    fn view(bindings: &[Range<usize>], index: usize) -> Machine {
        let mut others: Vec<Processors> = bindings.iter().map(|it| it.clone().collect()).collect();
        let own = others.remove(index);
        Machine { ranks: bindings.len(), own, others, launcher: ALL.collect(), quota: None }
    }

    fn shares(bindings: &[Range<usize>], quota: Option<usize>) -> Vec<usize> {
        (0..bindings.len()).map(|it| Machine { quota, ..view(bindings, it) }.share()).collect()
    }

    #[test]
    fn ranks_divide_the_processors_that_they_have_in_common() {
        assert_eq!(shares(&[ALL; 3], None), [21; 3]);
        assert_eq!(shares(&[ALL; 100], None), [1; 100]);
        assert_eq!(shares(&[0..2, 2..4, 4..6], None), [2; 3]);
        assert_eq!(shares(&[FIRST_SOCKET, SECOND_SOCKET, FIRST_SOCKET], None), [16, 32, 16]);
        assert_eq!(shares(&[FIRST_SOCKET; 4], None), [8; 4]);
        assert_eq!(shares(&[0..62, 62..63, 63..64], None), [62, 1, 1]);
    }

    #[test]
    fn they_divide_a_quota_however_they_are_bound() {
        assert_eq!(shares(&[ALL; 2], Some(6)), [3; 2]);
        assert_eq!(shares(&[FIRST_SOCKET, SECOND_SOCKET], Some(40)), [20; 2]);
        assert_eq!(shares(&[0..2, 2..4], Some(40)), [2; 2]);
        assert_eq!(shares(&[ALL; 3], Some(2)), [1; 3]);
    }

    #[test]
    fn ranks_that_are_out_of_sight_are_taken_to_be_spread_evenly() {
        let alone = |ranks, own| Machine { ranks, ..view(&[own], 0) };
        assert_eq!(alone(4, FIRST_SOCKET).share(), 16);
        assert_eq!(alone(32, 0..2).share(), 2);
        assert_eq!(Machine { launcher: (0..8).collect(), ..alone(4, 0..8) }.share(), 2);
        assert_eq!(Machine { launcher: Processors::new(), ..alone(4, 0..8) }.share(), 2);
        assert_eq!(view(&[FIRST_SOCKET, ALL, ALL, ALL], 0).share(), 16);
    }

    #[test]
    fn asking_for_the_quota_leaves_the_thread_bound_as_it_was() {
        let one = Processors::from_iter(affinity::of(0).unwrap().pop_first());
        affinity::Affinity::from_iter(one.clone()).bind(0);
        quota();
        assert_eq!(affinity::of(0), Some(one));
    }
}
