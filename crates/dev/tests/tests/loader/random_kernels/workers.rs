//! Checks random kernels against the reference interpreter, in worker processes, one on each core.
//! Each seed gives one kernel, and a crash or a hang costs only its seed.
//!
//! A worker is given its seeds in [`BATCH`], and prints a line for each: the seed, then `agrees`
//! and what the build log notes of the kernel, or else what went wrong.

use std::collections::HashMap;
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use sluice_tests::sys::BuildLog;
use sluice_tests::{Cl, Program};

use super::cases::{Launches, cases};
use super::compare::compare;
use super::generator::{self, Kernel};

const BATCH: &str = "SLUICE_TEST_BATCH";
const AGREES: &str = "agrees";
/// Starting the compiler costs as much as a small kernel does.
const KERNELS_PER_PROGRAM: usize = 6;
/// After this long a program counts as hung.
const SECONDS_PER_PROGRAM: u32 = 120;
/// Starting a worker on a GPU costs as much as several programs do.
const MOST_PER_BATCH: usize = 10 * KERNELS_PER_PROGRAM;

/// The implementation under test: what it can be given, and how to build for it.
#[derive(Clone, Copy)]
pub struct Subject {
    pub launches: Launches,
    /// Those that a kernel may require.
    pub sub_group_sizes: &'static [usize],
    /// Their size in other kernels, if the device cannot be asked.
    pub sub_group_size: Option<usize>,
    pub build: fn(&Cl, String) -> Program,
}

impl Subject {
    pub fn kernel(&self, seed: u64) -> Kernel {
        Kernel::new(seed, self.sub_group_sizes)
    }

    /// Compares the kernels of `seeds`, built as one program, with the reference. Tells `report`
    /// what the log notes of each that agrees, and how any other differs.
    pub fn check(
        &self,
        cl: &Cl,
        seeds: &[u64],
        mut report: impl FnMut(u64, Result<String, String>),
    ) {
        let kernels: Vec<_> = seeds.iter().map(|&seed| self.kernel(seed)).collect();
        let program = (self.build)(cl, generator::program(&kernels));
        let log = program.log(cl.device);
        for kernel in &kernels {
            let start = format!("note: kernel `{}`", generator::name(kernel.seed));
            let notes = log.lines().filter_map(|line| line.strip_prefix(&start)).collect();
            let outcome =
                compare(cl, &program, kernel, cases(kernel, self.launches), self.sub_group_size);
            report(kernel.seed, outcome.map(|()| notes));
        }
    }

    /// The whole of a worker's process.
    pub fn work(&self, cl: &Cl) {
        let seeds = std::env::var(BATCH).expect("the parent gives the seeds");
        let seeds: Vec<u64> = seeds.split(' ').map(|seed| seed.parse().unwrap()).collect();
        for seeds in seeds.chunks(KERNELS_PER_PROGRAM) {
            // SAFETY: this only sets anew the timer whose signal ends a test that has hung.
            unsafe { libc::alarm(SECONDS_PER_PROGRAM) };
            self.check(cl, seeds, |seed, outcome| match outcome {
                Ok(notes) => println!("{seed} {AGREES}{notes}"),
                Err(difference) => println!("{seed} {difference}"),
            });
        }
    }

    /// Has workers check `seeds`, and fails at the end unless all agree. A seed's *class* is its
    /// remainder modulo `classes`, and `worker(class)` gives the command for a worker of that
    /// class. Returns what the build log notes of each kernel.
    pub fn check_all(
        &self,
        seeds: &[u64],
        classes: usize,
        worker: impl Fn(usize) -> Command + Sync,
    ) -> Vec<String> {
        let cores = thread::available_parallelism().unwrap().get();
        let class_of = |seed: u64| seed as usize % classes;
        let mut sorted = seeds.to_vec();
        sorted.sort_by_key(|&seed| class_of(seed));
        let size = (seeds.len() / (3 * cores)).clamp(KERNELS_PER_PROGRAM, MOST_PER_BATCH);
        let by_class = sorted.chunk_by(|&a, &b| class_of(a) == class_of(b));
        let batches = Mutex::new(by_class.flat_map(|seeds| seeds.chunks(size)));
        let next = || batches.lock().unwrap().next();
        let agreed = Mutex::new(Vec::new());
        thread::scope(|scope| {
            for _ in 0..cores {
                scope.spawn(|| {
                    while let Some(batch) = next() {
                        let notes = self.check_batch(batch, &|| worker(class_of(batch[0])));
                        agreed.lock().unwrap().extend(notes);
                    }
                });
            }
        });
        let agreed = agreed.into_inner().unwrap();
        println!("{} of {} kernels agreed with the reference", agreed.len(), seeds.len());
        assert!(!seeds.is_empty() && agreed.len() == seeds.len(), "not every kernel agreed");
        agreed
    }

    /// Returns the notes of the kernels that agree, and prints the others.
    fn check_batch(&self, seeds: &[u64], worker: &dyn Fn() -> Command) -> Vec<String> {
        let list: Vec<_> = seeds.iter().map(u64::to_string).collect();
        let mut command = worker();
        let output = command.env(BATCH, list.join(" ")).output();
        let output = output.unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}"));
        let [printed, errors] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        let verdicts: HashMap<_, _> = printed.lines().filter_map(|it| it.split_once(' ')).collect();
        let fail = |seed, why: &str| println!("seed {seed}: {why}\n{}", self.kernel(seed).source);

        let (mut agreed, mut unfinished) = (Vec::new(), Vec::new());
        for (&seed, text) in seeds.iter().zip(&list) {
            match verdicts
                .get(text.as_str())
                .map(|&verdict| (verdict, verdict.strip_prefix(AGREES)))
            {
                Some((_, Some(notes))) => agreed.push(notes.to_owned()),
                Some((difference, None)) => fail(seed, difference),
                None => unfinished.push(seed),
            }
        }
        if output.status.success() && unfinished.is_empty() {
            return agreed;
        }
        // The worker died. Each kernel of its last program is tried alone, to find which is to
        // blame.
        let (suspects, untried) = unfinished.split_at(unfinished.len().min(KERNELS_PER_PROGRAM));
        let mut cleared = Vec::new();
        if seeds.len() > 1 {
            cleared.extend(suspects.iter().flat_map(|&seed| self.check_batch(&[seed], worker)));
        }
        if seeds.len() == 1 || cleared.len() == suspects.len() {
            println!("seeds {seeds:?}: the worker ended with {}\n{errors}", output.status);
            suspects.iter().for_each(|&seed| fail(seed, "it did not finish"));
            // With no one kernel to blame, the whole batch counts against the run.
            agreed.clear();
        } else {
            agreed.extend(cleared);
        }
        if !untried.is_empty() {
            agreed.extend(self.check_batch(untried, worker));
        }
        agreed
    }
}
