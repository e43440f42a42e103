//! Tests that a kernel which was built can still be compiled, whatever has happened since, and that
//! only its launch waits for that.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Host, Kernel, Queue, check, setting, sluice_path, test};
use tempfile::TempDir;

use super::{cached, endless, variants_compiled, with_empty_cache};
use crate::exit::at_exit;
use crate::fork::in_a_child;
use crate::kernels::counter;
use crate::native::output;
use crate::profiling::times;
use crate::waiting::wait_until;

test!(forks_after_building.subprocess());
fn forks_after_building(cl: &Cl) {
    let (kernel, count) = counter(cl);
    in_a_child(|| {
        cl.run(&kernel, 1);
        // A range of another kind needs another variant.
        in_a_child(|| {
            cl.run(&kernel, [64, 64]);
            assert_eq!(cl.read(&count), [4097]);
        });
        assert_eq!(cl.read(&count), [1]);
    });
    cl.run(&kernel, 1000);
    assert_eq!(cl.read(&count), [1000]);
}

test!(after_a_fork.only(Devices::Cpu));
fn after_a_fork(cl: &Cl) {
    with_empty_cache(cl, forks_after_building, &[]);
}

test!(in_a_child_whose_parent_was_compiling_the_same_kernel.only(Devices::Cpu));
fn in_a_child_whose_parent_was_compiling_the_same_kernel(cl: &Cl) {
    for round in 0..8 {
        let kernel = cl.kernel(&format!("kernel void run(global int *x) {{ *x = 7{round}; }}"));
        let (parents, childs) = (cl.zeroed::<i32>(1), cl.zeroed::<i32>(1));
        cl.queue.launch(kernel.args(&[&parents]), 1, &[]);
        in_a_child(|| {
            let queue = cl.new_queue(0);
            queue.launch(kernel.args(&[&childs]), 1, &[]);
            assert_eq!(queue.fetch(&childs), Ok(vec![70 + round]));
        });
        assert_eq!(cl.read(&parents), [70 + round]);
    }
}

test!(a_launch_that_awaits_the_compiler_fails_in_a_child_alone.only(Devices::Cpu));
fn a_launch_that_awaits_the_compiler_fails_in_a_child_alone(cl: &Cl) {
    let ((slow, _out), (kernel, count)) = (endless(cl), counter(cl));
    let waiting = cl.new_queue(0).launch(&slow, 1, &[]);
    in_a_child(|| {
        assert_eq!(waiting.wait_for_failure(), CL_OUT_OF_RESOURCES);
        cl.run(&kernel, 5);
        assert_eq!(cl.read(&count), [5]);
    });
    assert!(waiting.status() > CL_RUNNING);
}

const COMPILER: &str = "sluice-compiler";
const DRIVER: &str = "libsluice_icd.so";

test!(replaces_its_installation.subprocess());
fn replaces_its_installation(cl: &Cl) {
    let (kernel, count) = counter(cl);
    let driver = PathBuf::from(std::env::var_os("OCL_ICD_VENDORS").unwrap());
    for file in [driver.with_file_name(COMPILER), driver.clone()] {
        fs::remove_file(&file).unwrap();
        fs::write(&file, "#!/bin/sh\nexit 1\n").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    // A child cannot use a compiler's process that its parent started.
    in_a_child(|| cl.run(&kernel, [64, 64]));
    cl.run(&kernel, 1);
    fs::remove_dir_all(driver.parent().unwrap()).unwrap();
    cl.run(&kernel, 100);
    assert_eq!(cl.read(&count), [101]);
}

test!(after_the_installation_is_replaced.only(Devices::Cpu));
fn after_the_installation_is_replaced(cl: &Cl) {
    let home = TempDir::new().unwrap();
    let installed = home.path().join("installed");
    fs::create_dir(&installed).unwrap();
    for name in [COMPILER, DRIVER] {
        fs::copy(sluice_path().with_file_name(name), installed.join(name)).unwrap();
    }
    let mut command = cl.kind.command_under("env", replaces_its_installation);
    command.envs(["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"].map(|it| (it, installed.join(DRIVER))));
    output(command.env(setting::CACHE_DIR, home.path().join("cache")));
}

test!(clears_its_cache.subprocess());
fn clears_its_cache(cl: &Cl) {
    let (kernel, count) = counter(cl);
    for items in [1, 100] {
        assert!(cached("", "build") > 0);
        output(Command::new(sluice_path()).args(["cache", "clear"]));
        assert_eq!((cached("", "build"), variants_compiled()), (0, 0));
        cl.run(&kernel, items);
    }
    assert_eq!(cl.read(&count), [101]);
}

test!(after_the_cache_is_cleared.only(Devices::Cpu));
fn after_the_cache_is_cleared(cl: &Cl) {
    with_empty_cache(cl, clears_its_cache, &[]);
}

test!(exits_after_building.subprocess());
fn exits_after_building(cl: &Cl) {
    static KEPT: OnceLock<(Queue, Kernel, Buffer<i32>)> = OnceLock::new();
    extern "C" fn count<const ITEMS: usize>() {
        let (queue, kernel, count) = KEPT.get().unwrap();
        queue.launch(kernel, ITEMS, &[]);
        eprintln!("{:?}", queue.fetch(count));
    }
    // This one runs after any handler that the build registers, and the other before.
    at_exit(count::<100>);
    let (kernel, total) = counter(cl);
    KEPT.set((cl.queue.clone(), kernel, total)).unwrap();
    at_exit(count::<1>);
    std::process::exit(0);
}

test!(from_an_exit_handler.only(Devices::Cpu));
fn from_an_exit_handler(cl: &Cl) {
    assert_eq!(with_empty_cache(cl, exits_after_building, &[]), "Ok([1])\nOk([101])\n");
}

test!(from_a_callback.only(Devices::Cpu));
fn from_a_callback(cl: &Cl) {
    let (kernel, count) = (cl.kernel("kernel void run(global int *x) { *x = 53; }"), cl.zeroed(1));
    kernel.args(&[&count]);
    let (queue, (sender, result)) = (cl.queue.clone(), std::sync::mpsc::channel());
    cl.queue.marker(&[]).on(CL_COMPLETE, move |_| {
        queue.launch(&kernel, 1, &[]);
        sender.send(queue.fetch::<i32>(&count)).unwrap();
    });
    assert_eq!(result.recv(), Ok(Ok(vec![53])));
}

test!(after_its_kernel_and_program_are_released.only(Devices::Cpu));
fn after_its_kernel_and_program_are_released(cl: &Cl) {
    let out = cl.zeroed::<i32>(1);
    cl.queue.launch(cl.kernel("kernel void run(global int *x) { *x = 54; }").args(&[&out]), 1, &[]);
    assert_eq!(cl.read(&out), [54]);
}

// The process also exits without waiting for it.
test!(no_call_that_does_not_block_waits_for_the_compiler.only(Devices::Cpu));
fn no_call_that_does_not_block_waits_for_the_compiler(cl: &Cl) {
    let ((slow, out), (other, count)) = (endless(cl), counter(cl));
    cl.run(&other, 10);
    let queue = cl.new_queue(0);
    let mut pending: Vec<_> = (1..=100).map(|items| queue.launch(&slow, items, &[])).collect();
    pending.push(queue.write(&out, 0, Host::new([1]), &[]));
    pending.push(queue.read(&out, 0, Host::new([0]), &[]));
    pending.push(queue.marker(&[]));
    check!(clFlush(queue.0));
    drop((slow, out, queue));

    cl.run(&other, 10);
    assert_eq!(cl.read(&count), [20]);
    assert!(pending.iter().all(|event| event.status() > CL_RUNNING));
}

test!(profiles_a_first_launch.subprocess());
fn profiles_a_first_launch(cl: &Cl) {
    let [queue, clock] = [(); 2].map(|()| cl.new_queue(CL_QUEUE_PROFILING_ENABLE));
    let (kernel, _count) = counter(cl);
    let launch = queue.launch(&kernel, 1, &[]);
    let mut last_without_code = 0;
    wait_until(|| {
        let now = clock.marker(&[]);
        now.wait();
        let has_code = variants_compiled() > 0;
        if !has_code {
            last_without_code = times(&now)[0];
        }
        has_code
    });
    launch.wait();
    let [queued, _, started, ..] = times(&launch);
    assert!(queued < started && last_without_code < started);
}

test!(profiling_leaves_the_compiler_out.only(Devices::Cpu));
fn profiling_leaves_the_compiler_out(cl: &Cl) {
    with_empty_cache(cl, profiles_a_first_launch, &[]);
}
