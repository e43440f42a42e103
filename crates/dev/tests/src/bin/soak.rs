//! The soak test, as a program that needs no checkout:
//! `sluice run --device gpu -- soak --minutes 5`.
//!
//! A *command graph* is a set of OpenCL commands with random dependencies, and a *child tree* is a
//! random tree of kernels that enqueue one another. Each *round* runs the work of one seed. `Cl` is
//! a context and a queue.

use std::hash::{BuildHasher, RandomState};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use sluice_tests::{Cl, Devices, soak};

/// Runs random command graphs and child trees from eight threads, on every device that it is shown.
/// Fails on a wrong result, a hang, or memory that grows.
#[derive(Parser)]
#[command(name = "soak")]
struct Arguments {
    /// How long to run
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,

    /// The first round's seed [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
}

fn main() -> ExitCode {
    let Arguments { minutes, seed } = Arguments::parse();
    let seed = seed.unwrap_or_else(|| RandomState::new().hash_one(()) >> 24);
    println!("seeds count up from {seed}");
    let memory = soak::run(&Cl::open(Devices::Both), Duration::from_mins(minutes.into()), seed);
    println!("no wrong result and no hang");
    // This prints the process's use of memory early and late in the run, and is true if none grew.
    if memory.judge() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
