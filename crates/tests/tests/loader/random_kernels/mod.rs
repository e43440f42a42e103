//! Random kernels must give the same results as scalar code, however they are run.
//!
//! `SLUICE_TEST_SEEDS=100..600` picks other seeds.

mod generator;

use std::hash::{DefaultHasher, Hash, Hasher};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_tests::{Cl, Devices, Queue, Range, setting, test};

const SCALAR: (&str, &str) = (setting::VECTOR_WIDTH, "1");
const LIMIT_SECONDS: u32 = 3600;

/// Global and local sizes: whole vectors, partial groups, and groups narrower than any vector.
const SHAPES: [([usize; 2], [usize; 2]); 4] =
    [([128, 2], [64, 2]), ([92, 3], [37, 2]), ([44, 5], [16, 4]), ([8, 3], [2, 3])];

pub fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("SLUICE_TEST_SEEDS").unwrap_or("0..12".to_owned());
    let (first, end) = seeds.split_once("..").expect("seeds are given as `FIRST..END`");
    first.parse().expect("a number")..end.parse().expect("a number")
}

/// For each queue, a digest of all that the kernel for `seed` writes.
fn digests(cl: &Cl, queues: &[&Queue], seed: u64) -> Vec<u64> {
    let kernel = cl.kernel(&generator::kernel(seed));
    let digest = |queue: &&Queue| {
        let (mut random, mut hasher) = (StdRng::seed_from_u64(seed), DefaultHasher::new());
        let words = (0..16384).map(|index| if index < 8192 { random.random() } else { 3 });
        let input = cl.buffer(&words.collect::<Vec<u32>>());
        for (global, local) in SHAPES {
            let (out, tally) = (cl.zeroed::<u32>(17 * global[0] * global[1]), cl.zeroed::<u32>(32));
            let (any, small) = (random.random::<u32>(), random.random_range(0..6u32));
            let range = Range::grouped(global, local).offset([random.random_range(0..9), 0]);
            queue.launch(kernel.args(&[&input, &out, &tally, &any, &small]), range, &[]);
            [queue.fetch(&out), queue.fetch(&tally)].map(Result::unwrap).hash(&mut hasher);
        }
        hasher.finish()
    };
    queues.iter().map(digest).collect()
}

test!(print_digests.subprocess());
fn print_digests(cl: &Cl) {
    for seed in seeds() {
        eprintln!("seed {seed}");
        println!("{}", digests(cl, &[&cl.queue], seed)[0]);
    }
}

test!(vector_code_agrees_with_scalar_code.only(Devices::Cpu).limit_seconds(LIMIT_SECONDS));
fn vector_code_agrees_with_scalar_code(cl: &Cl) {
    let run = |settings: &[(&str, &str)]| {
        let printed = String::from_utf8(cl.subprocess(print_digests, settings).stdout);
        printed.expect("digests are text").lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let expected = run(&[SCALAR]);
    assert_eq!(expected.len(), seeds().count());
    let width = |lanes| (setting::VECTOR_WIDTH, lanes);
    let cases: [&[_]; 4] =
        [&[width("4"), (setting::SIMD, "sse")], &[width("8")], &[width("16")], &[]];
    for settings in cases {
        for ((seed, found), expected) in seeds().zip(run(settings)).zip(&expected) {
            assert!(
                found == *expected,
                "seed {seed} with {settings:?}:\n{}",
                generator::kernel(seed)
            );
        }
    }
}

test!(
    the_gpu_agrees_with_scalar_code
        .only(Devices::Both)
        .with(&[SCALAR])
        .limit_seconds(LIMIT_SECONDS)
);
fn the_gpu_agrees_with_scalar_code(cl: &Cl) {
    let queues: Vec<_> = cl.devices.iter().map(|&device| cl.queue_on(device, 0)).collect();
    for seed in seeds() {
        let found = digests(cl, &queues.iter().collect::<Vec<_>>(), seed);
        let agree = found.iter().all(|&digest| digest == found[0]);
        assert!(agree, "seed {seed}:\n{}", generator::kernel(seed));
    }
}
