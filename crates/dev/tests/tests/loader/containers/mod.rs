//! Tests that Sluice keeps to the limits on processors and memory that a container or a batch
//! system sets. A preloaded library shows it made-up files for control groups.
//!
//! A *runaway* is a kernel that enqueues child kernels without end. Sluice stops it when its
//! pending children reach a *cap* on their memory, which the setting `CHILD_MEMORY` can change.

use std::{fs, mem};

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, info, setting, test};

use crate::kernels::{RUNAWAYS, counter};
use crate::native::BuildFolder;

const MIB: u64 = 1 << 20;

/// Runs `body` in a new process, and returns what it printed. That process sees `membership` as
/// `/proc/self/cgroup`, and `files` under `/sys/fs/cgroup`, or under `/` if a name starts with
/// `proc/`. `settings` are environment variables.
fn contained(
    body: impl Fn(&Cl),
    membership: &str,
    files: &[(&str, &str)],
    settings: &[(&str, &str)],
) -> String {
    let root = BuildFolder::new();
    let source = ("redirect.c", include_str!("redirect.c"));
    let library = root.compile("redirect.so", source, &["-shared", "-fPIC"]);
    root.write("proc/self/cgroup", membership);
    for (name, text) in files {
        let is_absolute = name.starts_with("proc/");
        root.write(&format!("{}{name}", if is_absolute { "" } else { "sys/fs/cgroup/" }), text);
    }
    let own = [("LD_PRELOAD", &*library), ("CONTAINER_ROOT", &root.path(""))];
    String::from_utf8(Devices::Cpu.subprocess(body, &[&own, settings].concat()).stdout).unwrap()
}

fn units(cl: &Cl) -> u32 {
    info!(u32, clGetDeviceInfo(cl.device, CL_DEVICE_MAX_COMPUTE_UNITS))
}

test!(describe.subprocess());
fn describe(cl: &Cl) {
    let memory = info!(u64, clGetDeviceInfo(cl.device, CL_DEVICE_GLOBAL_MEM_SIZE));
    print!("{} units, {} MiB", units(cl), memory / MIB);
}

test!(version_2_limits_of_any_ancestor_hold.only(Devices::Cpu));
fn version_2_limits_of_any_ancestor_hold(_: &Cl) {
    let files = [
        ("job/step/cgroup.controllers", "cpu memory\n"),
        ("job/step/cpu.max", "max 100000\n"),
        ("job/step/memory.max", "max\n"),
        ("job/cpu.max", "100000 100000\n"),
        ("job/memory.max", "268435456\n"),
        ("memory.max", "1073741824\n"),
    ];
    assert_eq!(contained(describe, "0::/job/step\n", &files, &[]), "1 units, 128 MiB");
}

test!(version_1_limits_hold.only(Devices::Cpu));
fn version_1_limits_hold(_: &Cl) {
    let files = [
        ("cpu/job/cpu.cfs_quota_us", "50000\n"),
        ("cpu/job/cpu.cfs_period_us", "100000\n"),
        ("memory/memory.limit_in_bytes", "536870912\n"),
    ];
    let membership = "4:memory:/docker/unseen\n2:cpu,cpuacct:/job\n0::/\n";
    assert_eq!(contained(describe, membership, &files, &[]), "1 units, 256 MiB");
}

test!(count_on_one_processor.subprocess());
fn count_on_one_processor(cl: &Cl) {
    let (kernel, _count) = counter(cl);
    assert_eq!(cl.queue.launch(&kernel, 1 << 16, &[]).notice(CL_COMPLETE).recv(), Ok(CL_COMPLETE));
    assert_eq!(units(cl), 1);
    for task in fs::read_dir("/proc/self/task").unwrap() {
        let status = fs::read_to_string(task.unwrap().path().join("status")).unwrap_or_default();
        status
            .lines()
            .filter(|it| it.starts_with("Cpus_allowed_list"))
            .for_each(|it| println!("{it}"));
    }
}

test!(threads_keep_to_the_affinity.only(Devices::Cpu));
fn threads_keep_to_the_affinity(cl: &Cl) {
    // SAFETY: zeros are the empty set, and the call reads no more than its size.
    let processor = unsafe {
        let (processor, mut set) = (libc::sched_getcpu(), mem::zeroed());
        libc::CPU_SET(processor as usize, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
        processor
    };
    let lists = String::from_utf8(cl.subprocess(count_on_one_processor, &[]).stdout).unwrap();
    assert!(lists.lines().count() > 1, "{lists}");
    assert!(lists.lines().all(|line| line.ends_with(&format!("\t{processor}"))), "{lists}");
}

/// Runs a runaway to its end, and returns its message.
fn run_away(cl: &Cl, which: usize) -> String {
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let launch = cl.queue.launch(&cl.kernel(RUNAWAYS[which]), 1, &[]);
    assert_eq!(launch.wait_for_failure(), CL_OUT_OF_RESOURCES);
    cl.messages().pop().unwrap()
}

test!(run_away_within_256_mib.subprocess());
fn run_away_within_256_mib(cl: &Cl) {
    (0..RUNAWAYS.len()).for_each(|which| println!("{}", run_away(cl, which)));
    assert!(crate::exhaustion::status_bytes("VmHWM:") < 128 * MIB);
}

test!(runaways_end_well_inside_a_container_with_default_settings.only(Devices::Cpu));
fn runaways_end_well_inside_a_container_with_default_settings(_: &Cl) {
    let messages =
        contained(run_away_within_256_mib, "0::/\n", &[("memory.max", "268435456")], &[]);
    assert_eq!(
        messages.matches("kernel `run` need more than 33554432 bytes").count(),
        2,
        "{messages}"
    );
}

test!(double_for_ever.subprocess());
fn double_for_ever(cl: &Cl) {
    print!("{}", run_away(cl, 0));
}

test!(the_default_cap_ends_a_runaway_on_the_gpu.only(Devices::Gpu));
fn the_default_cap_ends_a_runaway_on_the_gpu(cl: &Cl) {
    let message = run_away(cl, 0);
    assert!(message.contains("pending children of kernel `run`"), "{message}");
}

test!(a_runaway_ends_sooner_when_others_have_taken_the_memory.only(Devices::Cpu));
fn a_runaway_ends_sooner_when_others_have_taken_the_memory(_: &Cl) {
    let ending = |files: &[(&str, &str)]| {
        contained(double_for_ever, "0::/\n", files, &[(setting::CHILD_MEMORY, "66M")])
    };
    let (limit, usage) = (("memory.max", "4000000000"), ("memory.current", "3999000000"));
    let short = "memory ran out for the children of kernel `run`, so the launch was stopped";
    assert_eq!(ending(&[limit, usage, ("memory.stat", "file 9\ninactive_file 9\n")]), short);
    assert_eq!(ending(&[("proc/meminfo", "MemFree: 9000000 kB\nMemAvailable: 900 kB\n")]), short);
    let message = ending(&[limit, usage, ("memory.stat", "inactive_file 900000000\n")]);
    assert!(message.contains(setting::CHILD_MEMORY), "cached files make way: {message}");
}
