//! Tests of compiling for the launch. On the CPU a build makes no code. Each kernel is compiled
//! when it is launched, as a *variant* that is specialised for some facts of that launch.

mod ahead;
mod choice;
mod failures;
mod first_launch;
mod same_bits;

use std::fs;
use std::path::PathBuf;

use sluice_tests::{Buffer, Cl, Kernel, setting};
use tempfile::TempDir;

/// The kinds of variant that a test can ask for. The *general* one assumes nothing, an *exact* one
/// knows the size of its groups, and a *hot* one also knows its range and its integer arguments.
pub const KINDS: [&str; 3] = ["general", "exact", "hot"];

/// A kernel that builds at once, and whose loops the compiler then unrolls until it passes a limit.
const ENDLESS: &str = "kernel void run(global uint *out) {
    uint x = *out;
    #pragma unroll 20000
    for (uint i = 0; i < 20000; i++)
        #pragma unroll 20000
        for (uint j = 0; j < 20000; j++)
            x = x * x + (i ^ j);
    *out = x;
}";

/// That kernel, with its argument set.
fn endless(cl: &Cl) -> (Kernel, Buffer<u32>) {
    let (kernel, out) = (cl.kernel(ENDLESS), cl.zeroed(1));
    kernel.args(&[&out]);
    (kernel, out)
}

/// Runs `body` in a process whose cache starts empty, so that each first launch needs the compiler.
/// Returns its standard error.
#[track_caller]
fn with_empty_cache(cl: &Cl, body: impl Fn(&Cl), settings: &[(&str, &str)]) -> String {
    let home = TempDir::new().unwrap();
    let cache = home.path().join("cache");
    let settings = [settings, &[(setting::CACHE_DIR, cache.to_str().unwrap())]].concat();
    String::from_utf8(cl.subprocess(body, &settings).stderr).unwrap()
}

/// How many files in this `folder` of the process's cache have this `extension`.
fn cached(folder: &str, extension: &str) -> usize {
    let cache = PathBuf::from(std::env::var_os(setting::CACHE_DIR).unwrap());
    let files = fs::read_dir(cache.join(folder)).into_iter().flatten().flatten();
    files.filter(|file| file.path().extension().is_some_and(|it| it == extension)).count()
}

/// How many variants have been compiled, in a process whose cache started empty.
fn variants_compiled() -> usize {
    cached("code", "so")
}

/// How many variants such a process has loaded.
fn variants_loaded() -> usize {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines().filter(|line| line.contains("r-xp") && line.contains("/cache/code/")).count()
}
