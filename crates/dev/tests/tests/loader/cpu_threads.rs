//! Tests of how the CPU device uses its worker threads, and the application's threads that wait for
//! it, which may run kernels too.

use std::arch::asm;
use std::ptr::null_mut;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, thread};

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Range, create, setting, test};

use crate::kernels::counter;

/// A buffer that the host can watch and change while a kernel runs.
fn shared_flag(cl: &Cl) -> (Buffer<i32>, &'static AtomicI32) {
    let flag: &AtomicI32 = Box::leak(Box::default());
    let memory = create!(clCreateBuffer(cl.context, CL_MEM_USE_HOST_PTR, 4, flag.as_ptr().cast()));
    (Buffer::from_raw(memory), flag)
}

/// Each work-item adds 1 to the flag, and waits until the flag reaches `goal`.
const MEET: &str = "kernel void run(global atomic_int *flag, int goal) {
    atomic_fetch_add(flag, 1);
    while (atomic_load(flag) < goal) {}
}";

test!(other_commands_run_beside_a_long_kernel.only(Devices::Cpu).with(&[(setting::THREADS, "2")]));
fn other_commands_run_beside_a_long_kernel(cl: &Cl) {
    let ((buffer, flag), (short, count)) = (shared_flag(cl), counter(cl));
    let long = cl.new_queue(0).launch(cl.kernel(MEET).args(&[&buffer, &2]), 1, &[]);
    for _ in 0..20 {
        // `notice` gives a channel that a callback sends on, so this wait is outside the driver.
        cl.queue.launch(&short, 1000, &[]).notice(CL_COMPLETE).recv().unwrap();
        // A waiting thread may run kernels. If it took the long one, it would never come back.
        cl.run(&short, 1000);
    }
    assert_eq!(cl.read(&count), [40_000]);
    flag.fetch_add(1, SeqCst);
    long.wait();
}

test!(a_launch_gets_every_thread.only(Devices::Cpu).with(&[(setting::THREADS, "7")]));
fn a_launch_gets_every_thread(cl: &Cl) {
    let ((buffer, flag), meet) = (shared_flag(cl), cl.kernel(MEET));
    // After 200 brief launches the device expects the kernel to be brief. The last is not.
    for goal in [7].into_iter().chain([0; 200]).chain([7]) {
        flag.store(0, SeqCst);
        cl.run(meet.args(&[&buffer, &goal]), Range::grouped([7], [1]));
        assert_eq!(flag.load(SeqCst), 7);
    }
}

test!(children_get_every_thread.only(Devices::Cpu).with(&[(setting::THREADS, "5")]));
fn children_get_every_thread(cl: &Cl) {
    let (_children, (buffer, flag)) =
        (cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT), shared_flag(cl));
    let kernel = cl.kernel(
        "kernel void run(global atomic_int *flag) {
            for (int i = 0; i < 5; i++)
                enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{
                    atomic_fetch_add(flag, 1);
                    while (atomic_load(flag) < 5) {}
                });
        }",
    );
    cl.run(kernel.args(&[&buffer]), 1);
    assert_eq!(flag.load(SeqCst), 5);
}

test!(kernels_ignore_and_keep_the_floating_point_mode.only(Devices::Cpu));
fn kernels_ignore_and_keep_the_floating_point_mode(cl: &Cl) {
    /// Round upward, flush denormals to zero, and trap on division by zero.
    const ODD_MODE: u32 = 0xddc0;
    fn swap_mode(new: u32) -> u32 {
        let mut old = 0;
        // SAFETY: the test does no floating-point arithmetic while the mode is odd.
        unsafe {
            asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new)
        };
        old
    }

    let kernel = cl.kernel(
        "kernel void run(global const float *in, global float *out) {
            out[0] = in[0] + in[1], out[1] = in[2] * in[3], out[2] = in[0] / in[4];
        }",
    );
    let (input, output) = (cl.buffer(&[1f32, 1e-10, 1e-20, 1e-20, 0.0]), cl.zeroed::<u32>(3));
    let expected = [1f32, 1e-20 * 1e-20, f32::INFINITY].map(f32::to_bits);
    let usual = swap_mode(ODD_MODE);
    for round in 0..100 {
        let launch = cl.queue.launch(kernel.args(&[&input, &output]), 1, &[]);
        // Polling leaves the kernel to a worker. In odd rounds this thread may run it, in the read.
        while round % 2 == 0 && launch.status() != CL_COMPLETE {
            thread::yield_now();
        }
        assert_eq!(cl.read(&output), expected);
    }
    assert_eq!(swap_mode(usual), ODD_MODE);
}

test!(a_waiter_with_little_stack_is_safe.only(Devices::Cpu));
fn a_waiter_with_little_stack_is_safe(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global int *x) {
            int table[100000];
            for (int i = 0; i < 100000; i++) table[i] = i ^ x[1];
            x[0] = table[x[2]];
        }",
    );
    let values = cl.buffer(&[0, 1, 99_998]);
    thread::scope(|threads| {
        let small = thread::Builder::new().stack_size(128 << 10);
        small.spawn_scoped(threads, || cl.run(kernel.args(&[&values]), 1)).unwrap();
    });
    assert_eq!(cl.read(&values)[0], 99_999);
}

// The C library blocks all signals in a thread while it starts another, which would upset the masks
// that this test reads. A worker that is the only one starts no other.
test!(workers_take_no_signals.only(Devices::Cpu).with(&[(setting::THREADS, "1")]));
fn workers_take_no_signals(cl: &Cl) {
    let (kernel, _count) = counter(cl);
    cl.queue.launch(&kernel, 1 << 16, &[]).notice(CL_COMPLETE).recv().unwrap();
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
    let workers: Vec<_> = statuses.filter(|status| status.contains("\tsluice-cpu\n")).collect();
    assert!(!workers.is_empty());
    for status in workers {
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t")).unwrap();
        let is_blocked = |signal: i32| u64::from_str_radix(mask, 16).unwrap() >> (signal - 1) & 1;
        assert_eq!([libc::SIGINT, libc::SIGALRM, libc::SIGSEGV].map(is_blocked), [1, 1, 0]);
    }
}

test!(signal_handlers_are_left_alone.only(Devices::Cpu));
fn signal_handlers_are_left_alone(cl: &Cl) {
    extern "C" fn handle(_: i32) {}
    let own = handle as *const () as libc::sighandler_t;
    let signals = [libc::SIGFPE, libc::SIGSEGV, libc::SIGILL, libc::SIGCHLD, libc::SIGPIPE];
    // SAFETY: the handler does nothing.
    let install = || signals.map(|signal| unsafe { libc::signal(signal, own) });
    install();
    let kernel = cl.kernel("kernel void run(global int *x) { x[0] /= x[1]; }");
    cl.run(kernel.args(&[&cl.buffer(&[1, 0])]), 1);
    assert_eq!(install(), [own; 5]);
}

test!(each_program_has_its_own_variables);
fn each_program_has_its_own_variables(cl: &Cl) {
    let source = "global int calls = 10; kernel void run(global int *out) { *out = ++calls; }";
    let (kept, out) = (cl.kernel(source), cl.zeroed::<i32>(1));
    for round in 1..=3 {
        cl.run(cl.kernel(source).args(&[&out]), 1);
        assert_eq!(cl.read(&out), [11]);
        cl.run(kept.args(&[&out]), 1);
        assert_eq!(cl.read(&out), [10 + round]);
    }
}

test!(programs_may_outnumber_file_descriptors.only(Devices::Cpu));
fn programs_may_outnumber_file_descriptors(cl: &Cl) {
    let limit = libc::rlimit { rlim_cur: 300, rlim_max: 300 };
    // SAFETY: the call only reads `limit`.
    assert_eq!(unsafe { libc::prlimit(0, libc::RLIMIT_NOFILE, &limit, null_mut()) }, 0);
    let source = "global int calls; kernel void run(global int *sum) { *sum += ++calls; }";
    let (kernels, sum): (Vec<_>, _) = ((0..400).map(|_| cl.kernel(source)).collect(), cl.zeroed(1));
    kernels.iter().for_each(|kernel| cl.run(kernel.args(&[&sum]), 1));
    assert_eq!(cl.read::<i32>(&sum), [400]);
}
