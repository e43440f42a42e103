//! Differential testing of the compiler. Random kernels must give the same results on a device as
//! on the *reference*, an interpreter that shares nothing with the compiler.
//! `docs/internals/testing.md` says how to run more of them.
//!
//! A *general* kernel may use any feature. A *small* one is simple enough for the GPU's
//! transformations, such as thread coarsening. An *aimed* one has fixed templates that target one
//! feature or optimisation.

mod cases;
mod compare;
mod generator;
mod peer;
mod templates;
mod workers;

use sluice_abi::compile::{GPU_TRANSFORMATIONS_VARIABLE, VARIANT_KIND_VARIABLE};
use sluice_tests::{Cl, Devices, setting, test};

use self::cases::Launches;
use self::generator::{AIMED_REPEATS, FIRST_AIMED_SEED};
use self::workers::Subject;
use crate::observed::{start_checking, take_findings};
use crate::variants::KINDS;

/// Picks other seeds, as in `100..600`.
const SEEDS: &str = "SLUICE_TEST_SEEDS";
const LIMIT_SECONDS: u32 = 24 * 3600;

/// The vector widths and instruction sets for the CPU, which the seeds take in turn. Where no width
/// is set, the compiler chooses one.
const WIDTHS: [&[(&str, &str)]; AIMED_REPEATS as usize] = [
    &[],
    &[(setting::VECTOR_WIDTH, "1")],
    &[(setting::VECTOR_WIDTH, "2")],
    &[(setting::VECTOR_WIDTH, "4"), (setting::SIMD, "sse")],
    &[(setting::SIMD, "avx2")],
    &[(setting::VECTOR_WIDTH, "8"), (setting::SIMD, "avx2")],
    &[(setting::VECTOR_WIDTH, "16")],
    &[(setting::VECTOR_WIDTH, "32")],
];

const CPU: Subject = Subject {
    launches: Launches::Any,
    sub_group_sizes: &[2, 4, 8, 16, 32],
    sub_group_size: None,
    build: |cl, source| cl.program(source, "-cl-std=CL2.0 -w"),
};
const GPU: Subject = Subject { launches: Launches::AlsoLarge, sub_group_sizes: &[32], ..CPU };
/// The CPU, running code that has been through the GPU's transformations, so that they are tested
/// with no GPU.
const CPU_AS_GPU: Subject = Subject { launches: Launches::Plain, ..CPU };

/// The chosen seeds, or else `count` from 0.
fn seeds(count: u64) -> Vec<u64> {
    let Ok(chosen) = std::env::var(SEEDS) else { return (0..count).collect() };
    let (first, end) = chosen.split_once("..").expect("seeds are given as `FIRST..END`");
    (first.parse().expect("a number")..end.parse().expect("a number")).collect()
}

/// The seeds that give each aimed kernel at each width.
fn aimed_seeds() -> impl Iterator<Item = u64> {
    (FIRST_AIMED_SEED..).take(generator::aimed().len() * WIDTHS.len())
}

fn subject(cl: &Cl) -> Subject {
    match cl.kind {
        Devices::Gpu => GPU,
        _ if std::env::var_os(GPU_TRANSFORMATIONS_VARIABLE).is_some() => CPU_AS_GPU,
        _ => CPU,
    }
}

test!(worker.subprocess().with(&[(setting::THREADS, "2")]));
fn worker(cl: &Cl) {
    subject(cl).work(cl);
}

/// Checks `seeds` on the device under test, and returns what the log notes of each kernel.
fn check(cl: &Cl, seeds: &[u64]) -> Vec<String> {
    // The two counts have no common factor, so each width meets each kind of variant.
    let classes = if cl.kind == Devices::Cpu { WIDTHS.len() * KINDS.len() } else { 1 };
    subject(cl).check_all(seeds, classes, |class| {
        let mut command = cl.kind.command(worker);
        command.envs(WIDTHS[class % WIDTHS.len()].iter().copied());
        command.env(VARIANT_KIND_VARIABLE, KINDS[class % KINDS.len()]);
        command
    })
}

test!(agree_with_the_reference.limit_seconds(LIMIT_SECONDS));
fn agree_with_the_reference(cl: &Cl) {
    check(cl, &seeds(96));
}

test!(aimed_kernels_agree.limit_seconds(LIMIT_SECONDS));
fn aimed_kernels_agree(cl: &Cl) {
    let step = if cl.kind == Devices::Cpu { 1 } else { WIDTHS.len() };
    check(cl, &aimed_seeds().step_by(step).collect::<Vec<_>>());
}

test!(
    the_gpu_s_transformations_agree
        .only(Devices::Cpu)
        .with(&[(GPU_TRANSFORMATIONS_VARIABLE, "1")])
        .limit_seconds(LIMIT_SECONDS)
);
fn the_gpu_s_transformations_agree(cl: &Cl) {
    // The transformations pass over most general kernels, so only one in four of those is taken.
    let mut seeds = seeds(192);
    let is_taken = |seed: u64| (seed / WIDTHS.len() as u64).is_multiple_of(4);
    seeds.retain(|&seed| is_taken(seed) || CPU_AS_GPU.kernel(seed).is_small);
    let notes = check(cl, &seeds);
    // The build log has these names for no-alias metadata, for thread coarsening, and for the
    // strip-mining of grid-stride loops.
    for (transformation, percent) in
        [("alias marks", 50), ("merged groups", 20), ("stride batches", 10)]
    {
        let count = notes.iter().filter(|notes| notes.contains(transformation)).count();
        println!("{count} had {transformation}");
        // A few seeds, as when one is being looked into, may have none.
        assert!(
            seeds.len() < 50 || 100 * count >= percent * seeds.len(),
            "too few had {transformation}"
        );
    }
}

test!(checked_code_agrees_and_finds_nothing.only(Devices::Cpu).limit_seconds(LIMIT_SECONDS));
fn checked_code_agrees_and_finds_nothing(cl: &Cl) {
    start_checking(cl);
    let has_no_race = |&seed: &u64| !CPU.kernel(seed).source.contains("HARMLESS_RACE");
    for seed in seeds(12).into_iter().filter(has_no_race) {
        CPU.check(cl, &[seed], |_, outcome| {
            let found = (outcome.err(), take_findings());
            assert_eq!(found, (None, vec![]), "seed {seed}:\n{}", CPU.kernel(seed).source);
        });
    }
}
