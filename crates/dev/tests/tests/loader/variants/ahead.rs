//! Tests of compiling ahead: a kernel that has been given an argument is compiled in the background
//! while another's launch waits for the compiler, if its own launch can be foreseen.

use std::thread::available_parallelism;

use sluice_tests::{Cl, Devices, Range, setting, test};
use tempfile::TempDir;

use super::{variants_compiled, variants_loaded, with_empty_cache};

const ITEMS: usize = 5000;
/// The first kernel takes long to compile, so its launch is still waiting when the guesses start.
const SOURCE: &str = "
    kernel void first(global int *out) {
        float x = out[get_global_id(0)];
        #pragma unroll
        for (int i = 0; i < 24; i++) x = cos(x);
        out[get_global_id(0)] = x > 0;
    }
    kernel void second(global int *out, int step) { out[get_global_id(0) * step] += 2; }
    kernel void unset(global int *out) { out[get_global_id(0)] = 3; }
    kernel void by_group(global int *out) { out[get_group_id(0)] = 4; }
    kernel void plane(global int *out) { out[get_global_id(0) + get_global_id(1)] = 5; }";

/// The lines of `log` that say that `kernel` was compiled.
fn compilations<'a>(log: &'a str, kernel: &str) -> Vec<&'a str> {
    log.lines().filter(|line| line.contains(&format!("compiling `{kernel}`"))).collect()
}

/// Sets up several kernels and launches the first. Once the second has been compiled, launches that
/// over `range`.
fn launch_in_turn(cl: &Cl, range: Range, step: i32) -> Vec<i32> {
    let is_cold = variants_compiled() == 0;
    let (program, out) = (cl.program(SOURCE, ""), cl.zeroed::<i32>(ITEMS));
    let [first, second, _unset, by_group, plane] =
        ["first", "second", "unset", "by_group", "plane"].map(|name| program.kernel(name));
    by_group.args(&[&out]);
    plane.args(&[&out]);
    second.args(&[&out, &step]);
    cl.run(first.args(&[&out]), ITEMS);
    assert!(available_parallelism().unwrap().get() > 1, "compiling ahead needs a spare core");
    // A variant is loaded only after the cache has listed it.
    while variants_loaded() < 2 && is_cold {
        std::thread::yield_now();
    }
    cl.run(&second, range);
    cl.read(&out)
}

test!(launches_as_foreseen.subprocess());
fn launches_as_foreseen(cl: &Cl) {
    assert_eq!(launch_in_turn(cl, Range::grouped([ITEMS], [50]), 1), [3; ITEMS]);
}

test!(an_expected_kernel_is_compiled_before_its_launch_and_in_no_later_run.only(Devices::Cpu));
fn an_expected_kernel_is_compiled_before_its_launch_and_in_no_later_run(cl: &Cl) {
    let home = TempDir::new().unwrap();
    let cache = home.path().join("cache");
    let settings = [(setting::CACHE_DIR, cache.to_str().unwrap()), (setting::LOG, "info")];
    let run = || String::from_utf8(cl.subprocess(launches_as_foreseen, &settings).stderr).unwrap();
    let log = run();
    assert!(compilations(&log, "second")[0].contains("groups of any"), "{log}");
    for kernel in ["unset", "by_group", "plane"] {
        assert!(compilations(&log, kernel).is_empty(), "{log}");
    }
    let log = run();
    assert!(!log.contains("compiling"), "{log}");
}

test!(launches_otherwise.subprocess());
fn launches_otherwise(cl: &Cl) {
    let out = launch_in_turn(cl, Range::from([ITEMS / 2 - 1]).offset([1]), 2);
    let expected = (0..ITEMS).map(|index| if index > 0 && index % 2 == 0 { 3 } else { 1 });
    assert_eq!(out, Vec::from_iter(expected));
    assert_eq!(variants_compiled(), 3);
}

test!(a_launch_that_was_not_foreseen_gets_its_own_code.only(Devices::Cpu));
fn a_launch_that_was_not_foreseen_gets_its_own_code(cl: &Cl) {
    with_empty_cache(cl, launches_otherwise, &[]);
}

test!(launches_one_group_and_then_many.subprocess());
fn launches_one_group_and_then_many(cl: &Cl) {
    let (kernel, out) = (cl.program(SOURCE, "").kernel("by_group"), cl.zeroed::<i32>(9));
    cl.run(kernel.args(&[&out]), Range::grouped([1], [1]));
    cl.run(&kernel, Range::grouped([8], [1]));
    assert_eq!((cl.read(&out), variants_compiled()), (vec![4, 4, 4, 4, 4, 4, 4, 4, 0], 1));
}

test!(the_code_for_one_group_serves_many.only(Devices::Cpu));
fn the_code_for_one_group_serves_many(cl: &Cl) {
    with_empty_cache(cl, launches_one_group_and_then_many, &[]);
}
