//! A soak test: random work from many threads for a long time, to find rare wrong results, hangs
//! and leaks.
//!
//! The time is divided into *laps*. In each, new threads take seeds from one counter, and each seed
//! stands for one *round* of work: a random graph of commands, or a random tree of child kernels.
//! Memory is measured between laps, when nothing is running.

mod memory;
mod watchdog;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

pub use self::memory::Memory;
use self::watchdog::Watchdog;
use crate::Cl;
use crate::random::{Graphs, Trees};

const THREADS: usize = 8;
const LAPS: u32 = 20;
/// Sluice's idle threads end within this time, and free what they hold.
const REST: Duration = Duration::from_millis(1500);
/// A constant in the source of the graphs' kernel. Most rounds share the program built with this
/// one, and a round that uses another must compile its own.
const FACTOR: u32 = 31;

/// Works for about `duration`, and prints a line for each lap. A wrong result or a hang aborts the
/// process, with the round's seed.
pub fn run(cl: &Cl, duration: Duration, first_seed: u64) -> Memory {
    let soak = Soak {
        cl,
        graphs: Graphs::new(cl, FACTOR),
        trees: Trees::new(cl),
        next_seed: first_seed.into(),
        counts: Counts::default(),
    };
    let (watchdog, mut memory, start) = (Watchdog::start(), Memory::new(cl), Instant::now());
    for _ in 0..LAPS {
        let end = Instant::now() + duration / LAPS;
        thread::scope(|threads| {
            for _ in 0..THREADS {
                threads.spawn(|| soak.run_until(end, &watchdog));
            }
        });
        // Memory is measured once Sluice's idle threads have had time to end.
        thread::sleep(REST.min(duration / LAPS / 2));
        println!("{:5} s: {}; {}", start.elapsed().as_secs(), soak.counts, memory.measure());
    }
    memory
}

struct Soak<'a> {
    cl: &'a Cl,
    graphs: Graphs<'a>,
    trees: Trees<'a>,
    next_seed: AtomicU64,
    counts: Counts,
}

impl Soak<'_> {
    /// Runs at least one round, so that a slow machine does not pass by doing nothing.
    fn run_until(&self, end: Instant, watchdog: &Watchdog) {
        loop {
            let seed = self.next_seed.fetch_add(1, Relaxed);
            watchdog.guard(seed, || self.round(seed));
            if Instant::now() >= end {
                return;
            }
        }
    }

    fn round(&self, seed: u64) {
        let Counts { graphs, trees, children, builds, contexts } = &self.counts;
        let counter = match seed % 1000 {
            0 | 500 => {
                let cl = Cl::open(self.cl.kind);
                Graphs::new(&cl, FACTOR).check(seed);
                children.fetch_add(Trees::new(&cl).check(seed), Relaxed);
                cl.close();
                contexts
            }
            1 => {
                Graphs::new(self.cl, seed as u32).check(seed);
                builds
            }
            other if other % 4 == 2 => {
                children.fetch_add(self.trees.check(seed), Relaxed);
                trees
            }
            _ => {
                self.graphs.check(seed);
                graphs
            }
        };
        counter.fetch_add(1, Relaxed);
    }
}

#[derive(Default)]
struct Counts {
    graphs: AtomicU64,
    trees: AtomicU64,
    children: AtomicU64,
    builds: AtomicU64,
    contexts: AtomicU64,
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { graphs, trees, children, builds, contexts } = self;
        write!(f, "{graphs:?} graphs, {trees:?} trees, {children:?} children, ")?;
        write!(f, "{builds:?} builds, {contexts:?} contexts")
    }
}
