//! Tests of the on-disk cache of built programs, with the real compiler. The tests of
//! `sluice-program-cache` cover its rules.
//!
//! `test!` registers a test, which runs in a process of its own on the CPU and on a GPU, unless
//! `only` names one. `Cl` is its context and queue. A function marked `subprocess` runs only when a
//! test starts it in another process. The cache has a `.build` file for each build, and for each
//! kernel that is compiled for a launch on the CPU. It has the CPU's shared objects under `code`.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use sluice_tests::{Cl, Devices, setting, test};
use tempfile::TempDir;

test!(builds_and_runs.subprocess());
fn builds_and_runs(cl: &Cl) {
    let out = cl.buffer(&[41]);
    cl.run(cl.kernel("kernel void run(global int *out) { ++*out; }").args(&[&out]), 1);
    assert_eq!(cl.read(&out), [42]);
}

fn run_with(cl: &Cl, cache: &Path) {
    let output = cl.subprocess(builds_and_runs, &[(setting::CACHE_DIR, cache.to_str().unwrap())]);
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}

/// The files with this `extension`, of which there must be `count`.
#[track_caller]
fn files(folder: &Path, extension: &str, count: usize) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).unwrap().map(|child| child.unwrap().path());
    let files: Vec<_> = files.filter(|it| it.extension().is_some_and(|e| e == extension)).collect();
    assert_eq!(files.len(), count, "{files:?}");
    files
}

test!(eight_processes_build_one_program_at_once);
fn eight_processes_build_one_program_at_once(cl: &Cl) {
    let home = TempDir::new().unwrap();
    let cache = home.path().join("cache");
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| run_with(cl, &cache)))));
    // The description, the variant, and for a GPU its cubin.
    files(&cache, "build", if cl.kind == Devices::Cpu { 2 } else { 3 });
}

test!(damaged_files_are_made_again.only(Devices::Cpu));
fn damaged_files_are_made_again(cl: &Cl) {
    let home = TempDir::new().unwrap();
    let cache = home.path().join("cache");
    run_with(cl, &cache);
    for file in [files(&cache, "build", 2), files(&cache.join("code"), "so", 1)].concat() {
        let whole = fs::read(&file).unwrap();
        let (start, end) = whole.split_at(whole.len() / 2);
        for damaged in [start.to_vec(), [start, &vec![0xcc; end.len()]].concat()] {
            fs::write(&file, damaged).unwrap();
            run_with(cl, &cache);
            assert!(fs::read(&file).unwrap() == whole);
        }
    }
}

test!(a_home_that_cannot_be_made_is_no_error);
fn a_home_that_cannot_be_made_is_no_error(cl: &Cl) {
    let variables = [(setting::CACHE_DIR, ""), ("XDG_CACHE_HOME", ""), ("HOME", "/proc/no home")];
    assert!(cl.subprocess(builds_and_runs, &variables).stderr.is_empty());
}

test!(runs_after_its_cache_is_deleted.subprocess());
fn runs_after_its_cache_is_deleted(cl: &Cl) {
    let (kernel, out) = (cl.kernel("kernel void run(global int *x) { *x = 7; }"), cl.zeroed(1));
    fs::remove_dir_all(std::env::var_os(setting::CACHE_DIR).unwrap()).unwrap();
    cl.run(kernel.args(&[&out]), 1);
    assert_eq!(cl.read::<i32>(&out), [7]);
    builds_and_runs(cl);
}

test!(code_in_use_may_be_evicted.only(Devices::Cpu));
fn code_in_use_may_be_evicted(cl: &Cl) {
    let home = TempDir::new().unwrap();
    let cache = home.path().join("cache");
    cl.subprocess(
        runs_after_its_cache_is_deleted,
        &[(setting::CACHE_DIR, cache.to_str().unwrap())],
    );
}
