//! Tests of what `SLUICE_LOG` writes to standard error.

use sluice_tests::{Cl, Devices, setting, test};
use tempfile::TempDir;

test!(builds_and_launches.subprocess());
fn builds_and_launches(cl: &Cl) {
    let out = cl.buffer(&[41]);
    cl.run(cl.kernel("kernel void run(global int *out) { ++*out; }").args(&[&out]), 1);
    assert_eq!(cl.read(&out), [42]);
}

test!(each_level_adds_its_own_lines);
fn each_level_adds_its_own_lines(cl: &Cl) {
    let home = TempDir::new().unwrap();
    let cache = home.path().join("cache");
    let log_at = |level| {
        let settings = [(setting::CACHE_DIR, cache.to_str().unwrap()), (setting::LOG, level)];
        String::from_utf8(cl.subprocess(builds_and_launches, &settings).stderr).unwrap()
    };

    let cold = log_at("info");
    // The launch has a compilation of its own, which a GPU's driver then assembles.
    assert_eq!(cold.lines().count(), if cl.kind == Devices::Cpu { 2 } else { 3 }, "{cold}");
    for (line, product) in cold.lines().zip(["code for ", "`run` for "]) {
        assert!(line.starts_with(&format!("sluice: info: compiling {product}")), "{cold}");
    }

    let warm = log_at("debug");
    assert!(warm.contains(" in the cache\n") && !warm.contains("compiling"), "{warm}");
    assert!(warm.contains("sluice: debug: launching `run` over [1] in groups of [1]: "), "{warm}");
    let has_moved = warm.contains("sluice: debug: moving 4 bytes from the host to device 0 ");
    assert_eq!(has_moved, cl.kind == Devices::Gpu, "{warm}");

    assert_eq!(log_at("off"), "");
}
