//! Tests of Sluice inside other kinds of application: C and C++ programs that exit, fork or unload
//! it at awkward times, OpenMP, Python, and a process with another LLVM.

use std::fs;
use std::process::Command;

use sluice_tests::{Cl, Devices, test};

use crate::kernels::counter;
use crate::native::{BuildFolder, output};

macro_rules! source {
    ($name:literal) => {
        ($name, include_str!($name))
    };
}

/// A command that runs `program` with a time limit. Sluice's threads block other signals, so only
/// `SIGKILL` is sure to end a program that hangs.
fn bounded(program: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", "100", program]);
    command
}

fn build_folder() -> BuildFolder {
    let (build_folder, (name, text)) = (BuildFolder::new(), source!("host.h"));
    build_folder.write(name, text);
    build_folder
}

fn run(source: (&str, &str)) -> String {
    let build_folder = build_folder();
    output(&mut bounded(&build_folder.compile("host", source, &["-lOpenCL"])))
}

test!(static_destructors_can_finish_and_release);
fn static_destructors_can_finish_and_release(_: &Cl) {
    assert_eq!(run(source!("static_objects.cpp")), "released\n");
}

test!(a_program_can_exit_while_threads_build_and_launch);
fn a_program_can_exit_while_threads_build_and_launch(_: &Cl) {
    let build_folder = build_folder();
    let program = build_folder.compile("host", source!("busy_exit.c"), &["-lOpenCL"]);
    for microseconds in ["0", "300", "3000", "30000"] {
        assert_eq!(output(bounded(&program).arg(microseconds)), "leaving\n");
    }
}

// NVIDIA's driver has threads of its own, which Sluice cannot end.
test!(work_outlives_the_main_thread_and_then_the_process_ends.only(Devices::Cpu));
fn work_outlives_the_main_thread_and_then_the_process_ends(_: &Cl) {
    assert_eq!(run(source!("thread_exit.c")), "counted 1000\n");
}

test!(the_loader_and_the_driver_can_be_closed_with_work_pending_and_reopened);
fn the_loader_and_the_driver_can_be_closed_with_work_pending_and_reopened(_: &Cl) {
    let build_folder = build_folder();
    let flags = ["-shared", "-fPIC", "-lOpenCL"];
    let plug_in = build_folder.compile("plug_in.so", source!("plug_in.c"), &flags);
    let program = build_folder.compile("host", source!("reopen.c"), &[]);
    let printed = output(bounded(&program).args([plug_in, own_library()]));
    assert_eq!(printed, "called back\n".repeat(3));
}

test!(a_librarys_constructor_can_wait_for_a_kernel_to_be_compiled.only(Devices::Cpu));
fn a_librarys_constructor_can_wait_for_a_kernel_to_be_compiled(_: &Cl) {
    let build_folder = build_folder();
    let flags = ["-shared", "-fPIC", "-lOpenCL"];
    let library = build_folder.compile("constructor.so", source!("constructor.c"), &flags);
    let opener = "#include <dlfcn.h>
        int main(int count, char **words) { return count < 2 || !dlopen(words[1], RTLD_NOW); }";
    let mut program = bounded(&build_folder.compile("host", ("opener.c", opener), &[]));
    program.arg(library).env(sluice_tests::setting::CACHE_DIR, build_folder.path("cache"));
    assert_eq!(output(&mut program), "counted 4097\n");
}

test!(a_librarys_constructor_can_wait_for_work_that_threads_had_begun.only(Devices::Cpu));
fn a_librarys_constructor_can_wait_for_work_that_threads_had_begun(_: &Cl) {
    let build_folder = build_folder();
    let finisher = "void finish(void);
        __attribute__((constructor)) static void load(void) { finish(); }";
    let library =
        build_folder.compile("finisher.so", ("finisher.c", finisher), &["-shared", "-fPIC"]);
    let program =
        build_folder.compile("host", source!("busy_opener.c"), &["-rdynamic", "-lOpenCL"]);
    let mut program = bounded(&program);
    program.arg(library).env(sluice_tests::setting::CACHE_DIR, build_folder.path("cache"));
    assert_eq!(output(&mut program), "counted 4097\n");
}

test!(each_loader_finds_one_platform_and_its_counting_changes_no_type);
fn each_loader_finds_one_platform_and_its_counting_changes_no_type(_: &Cl) {
    let build_folder = build_folder();
    let loader =
        |name| build_folder.compile(name, source!("listing_loader.c"), &["-shared", "-fPIC"]);
    let program = build_folder.compile("host", source!("two_loaders.c"), &[]);
    let printed = output(bounded(&program).args([loader("first.so"), loader("second.so")]));
    assert_eq!(printed, "[GPU]\n".repeat(4));
}

test!(openmp_binds_only_its_own_threads_but_taskset_binds_all.only(Devices::Cpu));
fn openmp_binds_only_its_own_threads_but_taskset_binds_all(_: &Cl) {
    let build_folder = build_folder();
    let program = build_folder.compile("host", source!("openmp.c"), &["-fopenmp", "-lOpenCL"]);
    let unbound = output(&mut bounded(&program));
    // SAFETY: the call has no operands.
    let processor = unsafe { libc::sched_getcpu() }.to_string();
    let listed = output(bounded(&program).env("GOMP_CPU_AFFINITY", format!("{processor} 1023")));
    assert_eq!(listed, "1 1\n", "a processor that the machine lacks does not count");
    for (name, value) in [("OMP_PROC_BIND", "true"), ("OMP_PLACES", "threads")] {
        assert_eq!(output(bounded(&program).env(name, value)), unbound, "{name}");
        let mut confined = bounded("taskset");
        confined.args(["--cpu-list", &processor, &program]).env(name, value);
        assert_eq!(output(&mut confined), "1 1\n", "{name}");
    }
}

test!(fork_handlers_can_call_the_driver.only(Devices::Cpu));
fn fork_handlers_can_call_the_driver(_: &Cl) {
    assert_eq!(run(source!("fork_handlers.c")), "ended with 3\n");
}

test!(code_past_the_limit_on_file_size_fails_its_build_or_its_launch.only(Devices::Cpu));
fn code_past_the_limit_on_file_size_fails_its_build_or_its_launch(_: &Cl) {
    let build_folder = build_folder();
    let mut program =
        bounded(&build_folder.compile("host", source!("small_files.c"), &["-lOpenCL"]));
    // With no cache, code is loaded from a file in memory.
    let log = output(program.env(sluice_tests::setting::CACHE_DIR, "/dev/null/cache"));
    assert!(log.contains("its code is larger than `ulimit -f` allows"), "{log}");
}

test!(python_pools_work_with_each_start_method.only(Devices::Cpu));
fn python_pools_work_with_each_start_method(_: &Cl) {
    let (build_folder, (name, text)) = (BuildFolder::new(), source!("pools.py"));
    // The default is Debian's own Python, for which PyOpenCL is installed.
    let mut python = bounded(&std::env::var("PYTHON").unwrap_or("/usr/bin/python3".into()));
    python.arg(build_folder.write(name, text)).env("XDG_CACHE_HOME", build_folder.path("cache"));
    assert_eq!(
        output(&mut python),
        "fork [0, 2, 4, 6]\ninherited [0, 2, 4, 6]\nspawn [0, 2, 4, 6]\n"
    );
}

/// The files that the process has mapped, whose paths contain `part`.
fn mapped(part: &str) -> Vec<String> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let paths = maps.lines().filter_map(|line| Some(line[line.find('/')?..].to_owned()));
    let mut paths: Vec<_> = paths.filter(|path| path.contains(part)).collect();
    paths.dedup();
    paths
}

fn own_library() -> String {
    mapped("libsluice_icd").remove(0)
}

test!(count_beside_llvm_15.subprocess());
fn count_beside_llvm_15(cl: &Cl) {
    let (kernel, count) = counter(cl);
    cl.run(&kernel, 100);
    assert_eq!(cl.read(&count), [100]);
    let llvm = mapped("libLLVM");
    assert!(llvm.len() == 1 && llvm[0].contains("LLVM-15"), "{llvm:?}");
}

// LLVM 15 is installed with PoCL. Being preloaded, it comes before all else in the search for any
// symbol.
test!(a_process_may_have_another_llvm.only(Devices::Cpu));
fn a_process_may_have_another_llvm(cl: &Cl) {
    let cache = BuildFolder::new();
    let settings =
        [("LD_PRELOAD", "libLLVM-15.so.1"), (sluice_tests::setting::CACHE_DIR, &cache.path("new"))];
    cl.subprocess(count_beside_llvm_15, &settings);
}

test!(the_driver_exports_only_what_a_loader_looks_for.only(Devices::Cpu));
fn the_driver_exports_only_what_a_loader_looks_for(_: &Cl) {
    let flags = ["--dynamic", "--defined-only", "--just-symbols"];
    let symbols = output(Command::new("nm").args(flags).arg(own_library()));
    assert_eq!(
        symbols,
        "clGetExtensionFunctionAddress\nclGetPlatformInfo\nclIcdGetPlatformIDsKHR\n"
    );
}
