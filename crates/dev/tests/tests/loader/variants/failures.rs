//! Tests that a fault in the source fails the build, and that only the compiler's death or its
//! limits fail a launch.

use std::fs;
use std::path::Path;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Event, setting, test};
use tempfile::TempDir;

use super::endless;
use crate::kernels::counter;
use crate::waiting::wait_until;

test!(a_build_reports_every_error.only(Devices::Cpu));
fn a_build_reports_every_error(cl: &Cl) {
    let faults = [
        ("int missing(int);", "*n = missing(*n);", "`missing`, used in"),
        ("int f(int n) { return n ? f(n - 1) * n : 1; }", "*n = f(*n);", "recursi"),
        ("", "if (*n) asm(\"exit;\");", "inline assembly"),
        (
            "",
            "enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ asm(\"exit;\"); });",
            "assembly",
        ),
        ("", "*x = __builtin_sinf(*x);", "the program needs `sinf`"),
        ("", "*x = __builtin_fmodf(x[0], x[1]);", "the program needs `fmodf`"),
        ("", "*n = __nvvm_read_ptx_sreg_tid_x();", "nvvm.read.ptx.sreg.tid.x"),
        ("", "volatile int a[1 << 28], b[9]; a[*n] = b[*n];", "bytes of private arrays"),
    ];
    for (before, body, message) in faults {
        // No launch need ever reach the faulty kernel.
        let source = format!(
            "{before} kernel void good(global int *n) {{ *n = 1; }}
            kernel void bad(global int *n, global float *x) {{ {body} }}"
        );
        let log = cl.try_program(source, "-cl-std=CL2.0").expect_err(body);
        assert!(log.contains(message), "{body}: {log}");
    }
    let odd = "__attribute__((intel_reqd_sub_group_size(3))) kernel void bad(void) {}";
    let log = cl.try_program(odd, "").expect_err("no such sub-groups");
    assert!(log.contains("requires sub-groups of 3"), "{log}");
}

/// `launch` fails, and the context's callback is told `why`.
#[track_caller]
fn assert_not_compiled(cl: &Cl, launch: &Event, why: &str) {
    assert_eq!(launch.wait_for_failure(), CL_OUT_OF_RESOURCES);
    let expected = format!("cannot compile kernel `run` for its launch: {why}");
    wait_until(|| !cl.messages().is_empty());
    assert!(cl.messages().iter().all(|it| it.contains(&expected)), "{:?}", cl.messages());
}

fn assert_others_run(cl: &Cl) {
    let (kernel, count) = counter(cl);
    cl.run(&kernel, 9);
    assert_eq!(cl.read(&count), [9]);
}

/// Kills the other processes that work in `folder`. It is this test's own, so those can only be the
/// compilers that the test has started, which are not its children.
fn kill_compilers(folder: &Path) {
    for process in fs::read_dir("/proc").unwrap().flatten() {
        if let Ok(id) = process.file_name().to_string_lossy().parse::<u32>()
            && id != std::process::id()
            && fs::read_link(process.path().join("cwd")).is_ok_and(|found| found == folder)
        {
            // SAFETY: this only sends a signal.
            unsafe { libc::kill(id.cast_signed(), libc::SIGKILL) };
        }
    }
}

test!(a_compiler_that_is_killed_fails_the_launch_and_those_behind_it.only(Devices::Cpu));
fn a_compiler_that_is_killed_fails_the_launch_and_those_behind_it(cl: &Cl) {
    let folder = TempDir::new().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    let (kernel, _out) = endless(cl);
    // The second launch tries again.
    for _ in 0..2 {
        let (launch, behind) = (cl.queue.launch(&kernel, 1, &[]), cl.queue.marker(&[]));
        assert!(launch.status() > CL_RUNNING);
        wait_until(|| {
            kill_compilers(&folder.path().canonicalize().unwrap());
            launch.status() < 0
        });
        assert_not_compiled(cl, &launch, "the compiler was killed");
        behind.wait_for_failure();
    }
    assert_others_run(cl);
}

test!(
    the_limit_on_memory_fails_a_launch.only(Devices::Cpu).with(&[(setting::BUILD_MEMORY, "16M")])
);
fn the_limit_on_memory_fails_a_launch(cl: &Cl) {
    let (kernel, _out) = endless(cl);
    let why = "the compiler passed its limit of 16 MiB; `SLUICE_BUILD_MEMORY` sets another";
    assert_not_compiled(cl, &cl.queue.launch(&kernel, 1, &[]), why);
    assert_others_run(cl);
}

test!(passes_the_limit_on_time.subprocess());
fn passes_the_limit_on_time(cl: &Cl) {
    let (kernel, _out) = endless(cl);
    let why = "the compiler passed its limit of 1 s; `SLUICE_BUILD_SECONDS` sets another";
    assert_not_compiled(cl, &cl.queue.launch(&kernel, 1, &[]), why);
}

test!(the_limit_on_time_fails_a_launch.only(Devices::Cpu));
fn the_limit_on_time_fails_a_launch(cl: &Cl) {
    // The other process finds this build in the cache, so the limit cannot fail that.
    endless(cl);
    let printed = cl.subprocess(passes_the_limit_on_time, &[(setting::BUILD_SECONDS, "1")]).stderr;
    let printed = String::from_utf8(printed).unwrap();
    assert!(printed.starts_with("sluice: cannot compile kernel `run`"), "{printed}");
}
