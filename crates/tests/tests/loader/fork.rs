//! What a forked child can do with its parent's objects.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, test};

use crate::kernels::counter;

fn in_a_child(body: impl FnOnce()) {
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
        // The second is too late to run on a worker.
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

test!(idle_threads_do_not_keep_a_process_alive.only(Devices::Cpu));
fn idle_threads_do_not_keep_a_process_alive(cl: &Cl) {
    let (kernel, _count) = counter(cl);
    in_a_child(|| {
        let launch = cl.queue.launch(&kernel, 1 << 16, &[]);
        for _ in 0..2 {
            assert_eq!(launch.notice(CL_COMPLETE).recv(), Ok(CL_COMPLETE));
        }
        // SAFETY: this ends the main thread alone, as `pthread_exit` would but with no unwinding.
        // If the others stay, they take no alarm, so they are made to die with the test.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::syscall(libc::SYS_exit, 0);
        }
    });
}
