//! Which rank of an MPI job this process is, and its share of the machine.
//!
//! Sluice links no MPI library, and the ranks exchange no message. Each works out its own share
//! from what the launcher has put in its environment, and from the ranks' processor affinities. The
//! *launcher* is the program that starts the ranks, such as `mpirun` or `srun`.

mod environment;
mod launcher;
mod processors;

use sluice_settings::RankGpus;

pub use crate::launcher::Launcher;
pub use crate::processors::threads;

/// One of several processes that a launcher has started together. Its child processes count as the
/// same rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    /// Its number in the job, from 0.
    pub index: usize,
    /// How many ranks the job has, which is more than one.
    pub count: usize,
    /// Its number among the ranks of its machine, from 0.
    pub local_index: usize,
    /// How many ranks its machine has.
    pub local_count: usize,
}

impl Rank {
    /// This process's, unless it runs alone.
    pub fn current() -> Option<Self> {
        environment::rank(|name| std::env::var(name).ok())
    }

    /// This rank's share of `items`, which go round-robin to the ranks of its machine. If there are
    /// more ranks than items, ranks share them.
    fn round_robin_share<T>(self, items: Vec<T>) -> Vec<T> {
        let first = self.local_index.checked_rem(items.len()).unwrap_or(0);
        items.into_iter().skip(first).step_by(self.local_count).collect()
    }
}

/// Those of the `visible` GPUs that this process is to use: its rank's share, unless the user has
/// set `SLUICE_RANK_GPUS=all`.
pub fn gpus<T>(visible: Vec<T>) -> Vec<T> {
    match Rank::current() {
        Some(rank) if sluice_settings::get().rank_gpus != Some(RankGpus::All) => {
            rank.round_robin_share(visible)
        }
        _ => visible,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_gpu_goes_to_a_rank_and_every_rank_gets_one() {
        let shares = |ranks: usize, gpus: u32| {
            let rank = |index| Rank { index, count: 9, local_index: index, local_count: ranks };
            Vec::from_iter(
                (0..ranks).map(|index| rank(index).round_robin_share((0..gpus).collect())),
            )
        };
        assert_eq!(shares(1, 2), [[0, 1]]);
        assert_eq!(shares(2, 2), [[0], [1]]);
        assert_eq!(shares(2, 5), [&[0, 2, 4][..], &[1, 3]]);
        assert_eq!(shares(5, 2), [[0], [1], [0], [1], [0]]);
        assert_eq!(shares(2, 0), [[], []]);
    }
}
