//! Tests of the limits on a build that `docs/limits.md` states, and that the compiler's process
//! ends when its application does.
//!
//! `test!` registers a test, which runs in a process of its own on the CPU and on a GPU, unless
//! `only` names one. `Cl` is its context and queue. `with` sets environment variables. A function
//! marked `subprocess` runs only when a test starts it in another process.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::{fs, thread};

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, call, setting, test};
use tempfile::TempDir;

use crate::waiting::wait_until;

fn program(before: &str, body: &str) -> String {
    format!("{before}\nkernel void run(global int *out, int x) {{ {body} }}")
}

/// The build gives `CL_BUILD_PROGRAM_FAILURE`, with `message` in its log.
#[track_caller]
fn assert_refused(cl: &Cl, source: &str, message: &str) {
    let log = cl.try_program(source, "-cl-std=CL2.0").expect_err("an error");
    assert!(log.contains(message) && !log.contains("crashed"), "{log:.2000}");
}

/// Runs a program whose `x` is 1.
#[track_caller]
fn answer(cl: &Cl, source: &str) -> i32 {
    let out = cl.zeroed(1);
    cl.run(cl.kernel(source).args(&[&out, &1]), 1);
    cl.read(&out)[0]
}

/// `link` for each of `1..=count`, with `$` as that number and `@` as the one before.
fn chain(count: u32, link: &str) -> String {
    let spell = |n: u32| link.replace('$', &n.to_string()).replace('@', &(n - 1).to_string());
    (1..=count).map(|n| spell(n) + "\n").collect()
}

/// A named pipe in `folder`, and a source whose build waits until that is closed.
fn stalling(folder: &TempDir) -> (PathBuf, String) {
    let pipe = folder.path().join("pipe.h");
    let name = CString::new(pipe.as_os_str().as_bytes()).unwrap();
    // SAFETY: the name is a C string.
    assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
    let source = format!("#include \"{}\"", pipe.display());
    (pipe, source)
}

test!(an_include_with_no_end_is_refused.only(Devices::Cpu));
fn an_include_with_no_end_is_refused(cl: &Cl) {
    assert_refused(cl, "#include \"/dev/zero\"", "includes are over the limit of 64 MiB");
}

test!(brackets_nest_2048_deep.only(Devices::Cpu));
fn brackets_nest_2048_deep(cl: &Cl) {
    for (before, open, inner, close) in [("*out =", "(", "x", ")"), ("", "{", "*out = x;", "}")] {
        let nested =
            |n| program("", &format!("{before} {} {inner} {};", open.repeat(n), close.repeat(n)));
        assert_eq!(answer(cl, &nested(2040)), 1);
        assert_refused(cl, &nested(2050), "bracket nesting level exceeded maximum of 2048");
    }
}

test!(scopes_nest_10000_deep.only(Devices::Cpu));
fn scopes_nest_10000_deep(cl: &Cl) {
    let nested = |depth| program("", &format!("{} *out = x;", "if (0); else ".repeat(depth)));
    assert_eq!(answer(cl, &nested(4900)), 1);
    assert_refused(cl, &nested(100_000), "the limit of 10000 nested scopes at <source>:2:");
}

test!(includes_nest_200_deep.only(Devices::Cpu));
fn includes_nest_200_deep(cl: &Cl) {
    let folder = TempDir::new().unwrap();
    let header = folder.path().join("again.h");
    fs::write(&header, "#if __INCLUDE_LEVEL__ < DEPTH\n#include \"again.h\"\n#endif\n").unwrap();
    let nested = |depth| {
        program(&format!("#define DEPTH {depth}\n#include \"{}\"", header.display()), "*out = x;")
    };
    assert_eq!(answer(cl, &nested(199)), 1);
    assert_refused(cl, &nested(201), "#include nested too deeply");
}

test!(macros_that_explode_are_refused_with_their_place.only(Devices::Cpu));
fn macros_that_explode_are_refused_with_their_place(cl: &Cl) {
    // Clang skips the arguments of an unknown attribute, so these take no memory.
    let macros = format!("#define M0 {}\n{}", "; ".repeat(99), chain(40, "#define M$ M@ M@"));
    let source = macros + "__attribute__((unknown(M40))) void f();";
    assert_refused(cl, &source, "20000000 tokens, with its macros expanded, at <source>:42:24");
}

test!(an_expression_too_deep_for_the_stack_is_refused.only(Devices::Cpu));
fn an_expression_too_deep_for_the_stack_is_refused(cl: &Cl) {
    let source = program("", &format!("*out = {}x;", "~".repeat(1_000_000)));
    assert_refused(cl, &source, "nested too deeply for the compiler's stack of 256 MiB");
}

test!(calls_nest_1000_deep.only(Devices::Cpu));
fn calls_nest_1000_deep(cl: &Cl) {
    let nested = |depth| {
        let functions = chain(depth, "int f$(int x) { return f@(x); }");
        program(
            &format!("int f0(int x) {{ return x; }}\n{functions}"),
            &format!("*out = f{depth}(x);"),
        )
    };
    assert_eq!(answer(cl, &nested(990)), 1);
    assert_refused(cl, &nested(1010), "`f1001` nests calls deeper than the limit of 1000");
}

test!(inlining_that_explodes_is_refused);
fn inlining_that_explodes_is_refused(cl: &Cl) {
    let functions = chain(80, "int f$(int x) { return f@(f@(x)); }");
    let before = format!("int f0(int x) {{ return x * x + get_global_id(0); }}\n{functions}");
    assert_refused(cl, &program(&before, "*out = f80(x);"), "limit of 5 million instructions");
}

test!(a_huge_variable_is_refused_in_any_address_space);
fn a_huge_variable_is_refused_in_any_address_space(cl: &Cl) {
    let size = "takes 1099511627776 bytes, over the limit of 1073741824";
    for (before, within, name) in [
        ("", "int a[1L << 38];", "a private variable of `run`"),
        ("", "local int a[1L << 38];", "variable `run.a`"),
        ("global int a[1L << 38];", "", "variable `a`"),
        ("constant int a[1L << 38] = {1};", "", "variable `a`"),
    ] {
        let source = program(before, &format!("{within} *out = a[x];"));
        assert_refused(cl, &source, &format!("{name} {size}"));
    }
}

test!(program_scope_variables_must_fit_together.only(Devices::Cpu));
fn program_scope_variables_must_fit_together(cl: &Cl) {
    let variables = chain(4, "global int a$[1 << 28];");
    let source = program(&variables, &chain(4, "*out += a$[x]++;"));
    assert_refused(cl, &source, "variables take more than 2 GiB");
}

test!(private_arrays_must_fit_the_device_together);
fn private_arrays_must_fit_the_device_together(cl: &Cl) {
    let body = |count: u32| {
        let each =
            |name| format!("volatile int {name}[{count}]; {name}[x] = 2; *out += {name}[x];");
        program("", &["a", "b", "c"].map(each).concat())
    };
    assert_eq!(answer(cl, &body(1000)), 6);
    let count = if cl.kind == Devices::Cpu { 100_000_000 } else { 50_000 };
    let message = format!("kernel `run` has {} bytes of private arrays, over the", 12 * count);
    assert_refused(cl, &body(count), &message);
}

test!(too_much_local_memory_fails_the_launch.only(Devices::Cpu));
fn too_much_local_memory_fails_the_launch(cl: &Cl) {
    let source = program("", "volatile local int a[1 << 28]; a[x] = 1; *out = a[1];");
    let (kernel, out) = (cl.kernel(&source), cl.zeroed::<i32>(1));
    let (queue, kernel) = (cl.queue.0, kernel.args(&[&out, &1]).0);
    let result =
        call!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &1, null(), 0, null(), null_mut()));
    assert_eq!(result, CL_OUT_OF_RESOURCES);
}

test!(a_build_has_a_time_limit.only(Devices::Cpu).with(&[(setting::BUILD_SECONDS, "1")]));
fn a_build_has_a_time_limit(cl: &Cl) {
    let folder = TempDir::new().unwrap();
    let message = "the compiler passed its limit of 1 s; `SLUICE_BUILD_SECONDS` sets another";
    assert_refused(cl, &stalling(&folder).1, message);
}

test!(a_build_has_a_memory_limit.only(Devices::Cpu).with(&[(setting::BUILD_MEMORY, "64M")]));
fn a_build_has_a_memory_limit(cl: &Cl) {
    let source = program(&chain(30, "#define M$ M@ M@"), "M30");
    let message = "the compiler passed its limit of 64 MiB; `SLUICE_BUILD_MEMORY` sets another";
    assert_refused(cl, &format!("#define M0 x++;\n{source}"), message);
    assert_eq!(answer(cl, &program("", "*out = 64 * x;")), 64);
}

test!(exits_during_a_build.subprocess());
fn exits_during_a_build(cl: &Cl) {
    let pipe = std::env::var("PIPE").unwrap();
    thread::scope(|scope| {
        scope.spawn(|| drop(cl.try_program(format!("#include \"{pipe}\""), "")));
        // The test opens the pipe, and then makes this file.
        wait_until(|| fs::metadata(format!("{pipe}.open")).is_ok());
        // SAFETY: this only ends the process, with no clean-up, as a crash would.
        unsafe { libc::_exit(0) }
    });
}

test!(the_compiler_ends_with_its_application.only(Devices::Cpu));
fn the_compiler_ends_with_its_application(cl: &Cl) {
    let folder = TempDir::new().unwrap();
    let (pipe, _) = stalling(&folder);
    let open = |flags| fs::File::options().write(true).custom_flags(flags).open(&pipe);
    let _held = thread::scope(|scope| {
        scope.spawn(|| cl.subprocess(exits_during_a_build, &[("PIPE", pipe.to_str().unwrap())]));
        let held = open(0).unwrap();
        fs::write(pipe.with_extension("h.open"), "").unwrap();
        held
    });
    // Opening succeeds for as long as the compiler reads the pipe.
    wait_until(|| open(libc::O_NONBLOCK).is_err());
}
