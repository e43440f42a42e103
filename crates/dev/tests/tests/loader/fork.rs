//! Tests of what a forked child process can do with its parent's OpenCL objects. A *gate* is a user
//! event that holds commands back.

use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Program, Queue, call, check, create, enqueue, test};

use crate::kernels::counter;

pub fn in_a_child(body: impl FnOnce()) {
    let mut status = -1;
    // SAFETY: the child runs only `body`, and the parent passes room for its status.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            body();
            libc::exit(0);
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
}

test!(a_child_has_workers_and_callbacks.only(Devices::Cpu));
fn a_child_has_workers_and_callbacks(cl: &Cl) {
    let (kernel, count) = counter(cl);
    let count_more = || {
        let launch = cl.queue.launch(&kernel, 1 << 16, &[]);
        // The second callback is set after the launch has ended, so it cannot run on the worker
        // thread that ended the launch.
        for _ in 0..2 {
            assert_eq!(launch.notice(CL_COMPLETE).recv(), Ok(CL_COMPLETE));
        }
    };
    count_more();
    in_a_child(|| {
        count_more();
        in_a_child(count_more);
        assert_eq!(cl.read(&count), [2 << 16]);
    });
    assert_eq!(cl.read(&count), [1 << 16]);
}

test!(pending_commands_fail_in_the_child_alone.only(Devices::Cpu));
fn pending_commands_fail_in_the_child_alone(cl: &Cl) {
    let ((kernel, count), gate) = (counter(cl), cl.gate());
    let launch = cl.queue.launch(&kernel, 1, &[&gate]);
    in_a_child(|| {
        assert!(cl.queue.fetch(&count).is_err());
        assert_eq!(launch.status(), CL_OUT_OF_RESOURCES);
        cl.run(&kernel, 10);
        assert_eq!(cl.read(&count), [10]);
    });
    in_a_child(|| {
        gate.open();
        launch.wait_for_failure();
        assert_eq!(cl.read(&count), [0]);
    });
    gate.open();
    assert_eq!(cl.read(&count), [1]);
}

test!(a_child_gets_errors_from_the_gpu.only(Devices::Gpu));
fn a_child_gets_errors_from_the_gpu(cl: &Cl) {
    let (kernel, count) = counter(cl);
    cl.run(&kernel, 1);
    let refused = || {
        assert!(cl.queue.fetch(&count).is_err());
        // SAFETY: this only ends the process, and CUDA's exit handlers are the parent's.
        unsafe { libc::_exit(0) };
    };
    in_a_child(refused);
    assert_eq!(cl.read(&count), [1]);
}

test!(a_child_can_use_what_other_threads_were_using.only(Devices::Cpu));
fn a_child_can_use_what_other_threads_were_using(cl: &Cl) {
    let ((kernel, count), is_over) = (counter(cl), AtomicBool::new(false));
    thread::scope(|threads| {
        threads.spawn(|| {
            while !is_over.load(Relaxed) {
                cl.queue.launch(&kernel, 1, &[]).wait();
            }
        });
        for _ in 0..200 {
            in_a_child(|| {
                // This reports the failure of any command that was pending.
                let _ = cl.queue.fetch(&count);
                let before = cl.read(&count)[0];
                cl.run(&kernel, 3);
                assert_eq!(cl.read(&count), [before + 3]);
            });
        }
        is_over.store(true, Relaxed);
    });
}

test!(a_child_can_make_and_change_what_other_threads_were.only(Devices::Cpu));
fn a_child_can_make_and_change_what_other_threads_were(cl: &Cl) {
    let source = "global int calls; kernel void run(global int *out) {
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1),
                       ^{ *out = ++calls; });
    }";
    let (program, rebuilt) =
        (cl.program(source, "-cl-std=CL2.0"), cl.program(source, "-cl-std=CL2.0"));
    let (_children, mapped) = (cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT), cl.zeroed::<u8>(64));
    let rebuild = |program: &Program| {
        check!(clBuildProgram(program.0, 0, null(), c"-cl-std=CL2.0".as_ptr(), None, null_mut()))
    };
    let chores: [&(dyn Fn() + Sync); 5] = [
        &|| rebuild(&rebuilt),
        &|| drop(program.kernel("run")),
        &|| drop(cl.device_queue(0)),
        &|| call!(clSVMFree(cl.context, clSVMAlloc(cl.context, 0, 64, 0))),
        &|| {
            let (queue, memory, none) = (cl.new_queue(0), mapped.raw(), null_mut());
            let at = create!(clEnqueueMapBuffer(
                queue.0,
                memory,
                1,
                CL_MAP_READ,
                0,
                64,
                0,
                null(),
                none
            ));
            check!(clEnqueueUnmapMemObject(queue.0, memory, at, 0, null(), none));
        },
    ];
    let is_over = &AtomicBool::new(false);
    for chore in chores {
        is_over.store(false, Relaxed);
        thread::scope(|threads| {
            threads.spawn(|| {
                while !is_over.load(Relaxed) {
                    chore();
                }
            });
            for _ in 0..30 {
                in_a_child(|| {
                    chore();
                    let out = cl.zeroed::<i32>(1);
                    cl.run(program.kernel("run").args(&[&out]), 1);
                    assert_eq!(cl.read(&out), [1]);
                });
            }
            is_over.store(true, Relaxed);
        });
    }
}

test!(a_child_keeps_the_mappings_of_a_buffer_that_another_thread_was_mapping.only(Devices::Cpu));
fn a_child_keeps_the_mappings_of_a_buffer_that_another_thread_was_mapping(cl: &Cl) {
    let (buffer, is_over) = (cl.zeroed::<u8>(64), AtomicBool::new(false));
    let unmap = |queue: &Queue, at: *mut [u8]| {
        enqueue!(clEnqueueUnmapMemObject(queue.0, buffer.raw(), at.cast()), &[])
    };
    // With many mappings open, the other thread spends longer in the buffer's list of them, so a
    // fork is more likely to catch it there.
    (0..10_000).for_each(|_| drop(cl.queue.map(&buffer, 2..3, CL_MAP_READ, &[])));
    let (kept, _) = cl.queue.map(&buffer, 0..1, CL_MAP_READ, &[]);
    thread::scope(|threads| {
        threads.spawn(|| {
            let queue = cl.new_queue(0);
            while !is_over.load(Relaxed) {
                unmap(&queue, queue.map(&buffer, 1..2, CL_MAP_READ, &[]).0);
            }
        });
        (0..200).for_each(|_| in_a_child(|| unmap(&cl.queue, kept).wait()));
        is_over.store(true, Relaxed);
    });
}

test!(idle_threads_do_not_keep_a_process_alive.only(Devices::Cpu));
fn idle_threads_do_not_keep_a_process_alive(cl: &Cl) {
    let (kernel, _count) = counter(cl);
    in_a_child(|| {
        let launch = cl.queue.launch(&kernel, 1 << 16, &[]);
        for _ in 0..2 {
            assert_eq!(launch.notice(CL_COMPLETE).recv(), Ok(CL_COMPLETE));
        }
        // SAFETY: this ends the main thread alone, as `pthread_exit` would but with no unwinding.
        // Sluice's threads block `SIGALRM`, so if they wrongly stay, the time limit cannot end
        // them. `PR_SET_PDEATHSIG` kills them when the test's process ends.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::syscall(libc::SYS_exit, 0);
        }
    });
}
