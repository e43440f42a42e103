//! Tests of running out of the host's memory or threads, under a limit on the process's address
//! space. A *gate* is a user event that holds commands back.
//!
//! A test's own allocations would abort at the limit, so it calls only the C API there. A *runaway*
//! is a kernel that enqueues children without end.

use std::ffi::c_void;
use std::fs;
use std::ptr::{null, null_mut};

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Host, Range, call, check, setting, test, try_create};

use crate::kernels::{RUNAWAYS, counter};
use crate::waiting::{threads_named, wait_until};

const MIB: usize = 1 << 20;
/// Gives all threads one `malloc` arena. Otherwise each has its own, whose address space was
/// reserved before the limit was set, and so escapes it.
const ONE_HEAP: &[(&str, &str)] = &[("MALLOC_ARENA_MAX", "1")];

/// A figure of `/proc/self/status`.
pub fn status_bytes(name: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
    kibibytes.unwrap().trim().parse::<u64>().unwrap() << 10
}

fn set_limit(bytes: u64) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only reads `limit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

fn leave_only(bytes: usize) {
    set_limit(status_bytes("VmSize:") + bytes as u64);
}

/// Limits the address space to `room` more bytes, and calls `make` until it fails. Returns what was
/// made, and the error.
fn exhaust<T>(room: usize, make: impl Fn() -> Result<T, cl_int>) -> (Vec<T>, cl_int) {
    let mut made = Vec::with_capacity(1 << 20);
    leave_only(room);
    loop {
        match make() {
            Ok(thing) => made.push(thing),
            Err(error) => return (made, error),
        }
    }
}

test!(buffers_of_any_size_fail_and_can_be_had_again.only(Devices::Cpu).with(ONE_HEAP));
fn buffers_of_any_size_fail_and_can_be_had_again(cl: &Cl) {
    let ((kernel, count), host) = (counter(cl), Host::new(vec![1u8; 9 * MIB]));
    let make =
        |size| try_create!(clCreateBuffer(cl.context, CL_MEM_COPY_HOST_PTR, size, host.pointer()));
    for (round, size) in (1..).zip([9 * MIB, 3 * MIB, 100_000, 500]) {
        let (buffers, error) = exhaust(40 * MIB, || make(size));
        assert!(
            [CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY].contains(&error),
            "{error}"
        );
        assert!(!buffers.is_empty());
        buffers.iter().for_each(|&buffer| check!(clReleaseMemObject(buffer)));
        // Sluice keeps some released buffers for reuse. It must free them when a buffer of another
        // size needs the room.
        check!(clReleaseMemObject(make(size * 2 / 3).unwrap()));
        set_limit(libc::RLIM_INFINITY);
        cl.run(&kernel, 1);
        assert_eq!(cl.read(&count), [round]);
    }
}

test!(commands_are_refused_and_those_that_were_taken_run.only(Devices::Cpu).with(ONE_HEAP));
fn commands_are_refused_and_those_that_were_taken_run(cl: &Cl) {
    let ((kernel, count), gate) = (counter(cl), cl.gate());
    cl.run(&kernel, 1);
    let launch = || {
        let (queue, none) = (cl.queue.0, null());
        let error = call!(clEnqueueNDRangeKernel(
            queue,
            kernel.0,
            1,
            none,
            &1,
            none,
            1,
            &gate.0,
            null_mut()
        ));
        if error == CL_SUCCESS { Ok(()) } else { Err(error) }
    };
    let (taken, error) = exhaust(8 * MIB, launch);
    assert_eq!(error, CL_OUT_OF_HOST_MEMORY);
    gate.open();
    cl.queue.finish();
    assert_eq!(launch(), Ok(()));
    assert_eq!(cl.read(&count), [taken.len() as i32 + 2]);
}

test!(huge_arguments_are_refused.only(Devices::Cpu).with(ONE_HEAP));
fn huge_arguments_are_refused(cl: &Cl) {
    extern "C" fn nothing(_: *mut c_void) {}
    let (kernel, count) = counter(cl);
    let mut text = vec![b' '; 96 * MIB];
    *text.last_mut().unwrap() = 0;
    let (bytes, size, queue) = (text.as_mut_ptr(), text.len(), cl.queue.0);
    let (string, block) = (bytes.cast_const().cast(), bytes.cast::<c_void>());
    let program =
        try_create!(clCreateProgramWithSource(cl.context, 1, &c" ".as_ptr(), null())).unwrap();
    leave_only(8 * MIB);
    let (function, pointers) = (Some(nothing as _), (size / 8) as u32);
    let errors = [
        try_create!(clCreateProgramWithSource(cl.context, 1, &string, null())).unwrap_err(),
        try_create!(clCreateProgramWithBinary(
            cl.context,
            1,
            &cl.device,
            &size,
            &bytes.cast_const(),
            null_mut()
        ))
        .unwrap_err(),
        try_create!(clCreateKernel(program, string)).unwrap_err(),
        call!(clBuildProgram(program, 0, null(), string, None, null_mut())),
        call!(clEnqueueNativeKernel(
            queue,
            function,
            block,
            size,
            0,
            null(),
            null(),
            0,
            null(),
            null_mut()
        )),
        call!(clSetKernelExecInfo(kernel.0, CL_KERNEL_EXEC_INFO_SVM_PTRS, size, block)),
        call!(clEnqueueSVMFree(
            queue,
            pointers,
            block.cast(),
            None,
            null_mut(),
            0,
            null(),
            null_mut()
        )),
        call!(clEnqueueSVMMigrateMem(
            queue,
            pointers,
            block.cast(),
            null(),
            0,
            0,
            null(),
            null_mut()
        )),
    ];
    assert_eq!(errors, [CL_OUT_OF_HOST_MEMORY; 8]);
    assert!(call!(clSVMAlloc(cl.context, 0, size, 0)).is_null());
    set_limit(libc::RLIM_INFINITY);
    cl.run(&kernel, 5);
    assert_eq!(cl.read(&count), [5]);
}

test!(with_no_thread_to_be_had_commands_fail_and_callbacks_are_refused.only(Devices::Cpu));
fn with_no_thread_to_be_had_commands_fail_and_callbacks_are_refused(cl: &Cl) {
    extern "C" fn never(_: cl_event, _: cl_int, _: *mut c_void) {
        std::process::abort();
    }
    let (kernel, count) = counter(cl);
    leave_only(4 * MIB);
    let launch = cl.queue.launch(&kernel, 1 << 16, &[]);
    let refusal = call!(clSetEventCallback(launch.0, CL_COMPLETE, Some(never), null_mut()));
    assert_eq!([refusal, launch.status()], [CL_OUT_OF_RESOURCES; 2]);
    assert!(cl.messages()[0].starts_with("cannot start a thread"), "{:?}", cl.messages());
    set_limit(libc::RLIM_INFINITY);
    cl.run(&kernel, 7);
    assert_eq!(cl.read(&count), [7]);
}

test!(a_callback_that_was_accepted_has_its_thread.only(Devices::Cpu));
fn a_callback_that_was_accepted_has_its_thread(cl: &Cl) {
    let (kernel, _count) = counter(cl);
    let (gate, (sender, called)) = (cl.gate(), std::sync::mpsc::channel());
    gate.on(CL_COMPLETE, move |_| sender.send(std::thread::current().id()).unwrap());
    // Sluice's idle threads all end after the same time. This worker falls idle later than the
    // callback's thread, so once it has ended, that one has had its chance to. A blocking wait
    // could run the kernel on this thread, and start no worker.
    let launch = cl.queue.launch(&kernel, 1, &[]);
    wait_until(|| launch.status() == CL_COMPLETE);
    wait_until(|| threads_named(&["sluice-cpu"]) == 0);
    let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call only reads `none`. Root ignores this limit on threads, but the limit on
    // address space below leaves it no room for a new thread's stack.
    unsafe { libc::setrlimit(libc::RLIMIT_NPROC, &none) };
    leave_only(4 * MIB);
    gate.open();
    assert_ne!(called.recv().unwrap(), std::thread::current().id());
}

test!(
    children_that_outgrow_the_limit_fail_their_launch
        .only(Devices::Cpu)
        .with(&[("MALLOC_ARENA_MAX", "1"), (setting::THREADS, "1")])
);
fn children_that_outgrow_the_limit_fail_their_launch(cl: &Cl) {
    let (kernel, count) = counter(cl);
    for (which, source) in RUNAWAYS.iter().enumerate() {
        // The compiler would inherit the limit.
        let (_children, runaway) = (cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT), cl.kernel(source));
        leave_only(40 * MIB);
        assert_eq!(cl.queue.launch(&runaway, 1, &[]).wait_for_failure(), CL_OUT_OF_RESOURCES);
        cl.run(&kernel, 1);
        set_limit(libc::RLIM_INFINITY);
        assert!(cl.messages()[which].starts_with("memory ran out"), "{:?}", cl.messages());
    }
    assert_eq!(cl.read(&count), [2]);
}

test!(
    private_memory_that_cannot_be_had_is_an_error
        .only(Devices::Cpu)
        .with(&[(setting::THREADS, "2")])
);
fn private_memory_that_cannot_be_had_is_an_error(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global long *x) {
            long table[1L << 24];
            table[x[0]] = 1;
            barrier(CLK_GLOBAL_MEM_FENCE);
            x[0] = table[x[1]];
        }",
    );
    let values = cl.zeroed::<i64>(2);
    leave_only(1024 * MIB);
    let launch = cl.queue.launch(kernel.args(&[&values]), Range::grouped([8192], [4096]), &[]);
    assert_eq!(launch.wait_for_failure(), CL_OUT_OF_RESOURCES);
    assert!(cl.messages()[0].contains("kernel `run` needs"), "{:?}", cl.messages());
}
