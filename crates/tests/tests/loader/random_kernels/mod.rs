//! Random kernels must give the same results as scalar code, however they are run.
//!
//! `SLUICE_TEST_SEEDS=100..600` picks other seeds.

mod generator;
mod templates;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::thread;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_tests::{Cl, Devices, Queue, Range, setting, test};

use self::generator::Kernel;
use crate::observed::{start_checking, take_findings};

const SEEDS: &str = "SLUICE_TEST_SEEDS";
/// In place of seeds, this asks for the aimed kernels.
const AIMED: &str = "aimed";
const KERNELS_PER_PROGRAM: u64 = 6;
const LIMIT_SECONDS: u32 = 3600;

const SCALAR: (&str, &str) = (setting::VECTOR_WIDTH, "1");
const VECTOR: [&[(&str, &str)]; 4] = [
    &[(setting::VECTOR_WIDTH, "4"), (setting::SIMD, "sse")],
    &[(setting::VECTOR_WIDTH, "8"), (setting::SIMD, "avx2")],
    &[(setting::VECTOR_WIDTH, "16")],
    &[],
];

/// Global and local sizes: whole vectors, partial groups, and groups narrower than any vector.
const SHAPES: [([usize; 2], [usize; 2]); 4] =
    [([128, 2], [64, 2]), ([92, 3], [37, 2]), ([44, 5], [16, 4]), ([8, 3], [2, 3])];

fn parse(seeds: &str) -> std::ops::Range<u64> {
    let (first, end) = seeds.split_once("..").expect("seeds are given as `FIRST..END`");
    first.parse().expect("a number")..end.parse().expect("a number")
}

pub fn seeds() -> std::ops::Range<u64> {
    parse(&std::env::var(SEEDS).unwrap_or("0..24".to_owned()))
}

/// The seeds of each program.
fn programs() -> impl Iterator<Item = String> {
    let seeds = seeds();
    let firsts = seeds.clone().step_by(KERNELS_PER_PROGRAM as usize);
    firsts.map(move |first| format!("{first}..{}", seeds.end.min(first + KERNELS_PER_PROGRAM)))
}

fn kernels(seeds: &str) -> Vec<Kernel> {
    if seeds == AIMED { Kernel::aimed() } else { parse(seeds).map(Kernel::random).collect() }
}

/// For each queue, a digest of all that each of `kernels` writes.
fn digests(cl: &Cl, queues: &[&Queue], kernels: &[Kernel]) -> Vec<Vec<u64>> {
    let program = cl.program(generator::program(kernels), "-cl-std=CL2.0");
    let digest = |queue: &Queue, kernel: &Kernel| {
        eprintln!("running {}", kernel.name());
        let built = program.kernel(&kernel.name());
        let (mut random, mut hasher) = (StdRng::seed_from_u64(kernel.seed), DefaultHasher::new());
        let words = (0..16384).map(|index| if index < 8192 { random.random() } else { 3 });
        let input = cl.buffer(&words.collect::<Vec<u32>>());
        let placed = |[along, across]: [usize; 2], mut all: [usize; 3]| {
            (all[kernel.along], all[kernel.across()]) = (along, across);
            all
        };
        for (global, local) in SHAPES {
            let out = cl.zeroed::<u32>(36 * global[0] * global[1] + 512);
            let tally = cl.zeroed::<u32>(32);
            let (any, small) = (random.random::<u32>(), random.random_range(0..6u32));
            let range = Range::grouped(placed(global, [1; 3]), placed(local, [1; 3]));
            let range = range.offset(placed([random.random_range(0..9), 0], [0; 3]));
            queue.launch(built.args(&[&input, &out, &tally, &any, &small]), range, &[]);
            [queue.fetch(&out), queue.fetch(&tally)].map(Result::unwrap).hash(&mut hasher);
        }
        hasher.finish()
    };
    queues.iter().map(|queue| kernels.iter().map(|it| digest(queue, it)).collect()).collect()
}

test!(print_digests.subprocess());
fn print_digests(cl: &Cl) {
    let kernels = kernels(&std::env::var(SEEDS).expect("the parent gives the seeds"));
    digests(cl, &[&cl.queue], &kernels)[0].iter().for_each(|digest| println!("{digest}"));
}

/// Compares the program of `seeds` under each of `cases` with scalar code.
fn compare(cl: &Cl, seeds: &str, cases: &[&[(&str, &str)]]) {
    let run = |settings: &[(&str, &str)]| {
        let settings = [settings, &[(SEEDS, seeds), (setting::THREADS, "2")]].concat();
        let printed = String::from_utf8(cl.subprocess(print_digests, &settings).stdout);
        printed.expect("digests are text").lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let expected = run(&[SCALAR]);
    for settings in cases {
        let (found, kernels) = (run(settings), kernels(seeds));
        assert_eq!([found.len(), expected.len()], [kernels.len(); 2]);
        for ((kernel, found), expected) in kernels.into_iter().zip(found).zip(&expected) {
            assert!(found == *expected, "with {settings:?}:\n{}", generator::program(&[kernel]));
        }
    }
}

test!(aimed_kernels_agree_at_every_width.only(Devices::Cpu).limit_seconds(LIMIT_SECONDS));
fn aimed_kernels_agree_at_every_width(cl: &Cl) {
    compare(cl, AIMED, &VECTOR);
}

// The programs take the widths in turn, and all cores share them.
test!(vector_code_agrees_with_scalar_code.only(Devices::Cpu).limit_seconds(LIMIT_SECONDS));
fn vector_code_agrees_with_scalar_code(cl: &Cl) {
    let work = Mutex::new(programs());
    let next = || work.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seeds) = next() {
                    let turn = (parse(&seeds).start / KERNELS_PER_PROGRAM) as usize;
                    compare(cl, &seeds, &[VECTOR[turn % VECTOR.len()]]);
                }
            });
        }
    });
}

test!(
    the_gpu_agrees_with_scalar_code
        .only(Devices::Both)
        .with(&[SCALAR])
        .limit_seconds(LIMIT_SECONDS)
);
fn the_gpu_agrees_with_scalar_code(cl: &Cl) {
    let queues: Vec<_> = cl.devices.iter().map(|&device| cl.queue_on(device, 0)).collect();
    for kernels in programs().map(|seeds| kernels(&seeds)) {
        let found = digests(cl, &queues.iter().collect::<Vec<_>>(), &kernels);
        for (index, kernel) in kernels.into_iter().enumerate() {
            let agree = found.iter().all(|digests| digests[index] == found[0][index]);
            assert!(agree, "{}", generator::program(&[kernel]));
        }
    }
}

test!(checked_code_agrees_and_finds_nothing.only(Devices::Cpu).limit_seconds(LIMIT_SECONDS));
fn checked_code_agrees_and_finds_nothing(cl: &Cl) {
    // Checked code is slow to build, so this takes a quarter of the programs.
    let run = || -> Vec<_> {
        programs().step_by(4).map(|seeds| digests(cl, &[&cl.queue], &kernels(&seeds))).collect()
    };
    let unchecked = run();
    start_checking(cl);
    assert_eq!((run(), take_findings()), (unchecked, vec![]));
}
