//! Tests of what commands and children cost in memory, in allocations and in holding up other
//! threads. Times are for the benchmarks. A *child* is a kernel that another kernel enqueues. A
//! *gate* is a user event that holds commands back.

use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::Barrier;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use sluice_tests::sys::*;
use sluice_tests::{Argument, Buffer, Cl, Devices, Host, Kernel, check, test};

use crate::kernels::counter;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

/// Replaces functions of the C library, for the driver too, with ones that count their calls.
macro_rules! count_calls {
    ($($name:ident = $original:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
            unsafe extern "C" {
                fn $original($($argument: $type),*) -> *mut c_void;
            }
            ALLOCATIONS.fetch_add(1, Relaxed);
            // SAFETY: the caller's promise is passed on.
            unsafe { $original($($argument),*) }
        }
    )*};
}

count_calls! {
    malloc = __libc_malloc(size: usize);
    calloc = __libc_calloc(count: usize, size: usize);
    realloc = __libc_realloc(old: *mut c_void, size: usize);
}

fn allocations_in(body: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.load(Relaxed);
    body();
    ALLOCATIONS.load(Relaxed) - before
}

pub fn heap_bytes() -> usize {
    // SAFETY: it only reads the allocator's counts.
    let counts = unsafe { libc::mallinfo2() };
    counts.uordblks + counts.hblkhd
}

fn peak_resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

fn launch_with_no_event(cl: &Cl, kernel: &Kernel) {
    let (queue, kernel, none) = (cl.queue.0, kernel.0, null_mut());
    check!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &1, null(), 0, null(), none));
}

test!(a_small_launch_allocates_once.only(Devices::Cpu));
fn a_small_launch_allocates_once(cl: &Cl) {
    let (kernel, _count) = counter(cl);
    let launch_many = || {
        for _ in 0..1000 {
            launch_with_no_event(cl, &kernel);
            cl.queue.finish();
        }
    };
    launch_many();
    let allocations = allocations_in(launch_many);
    assert!((1000..1050).contains(&allocations), "{allocations}");
}

test!(a_child_allocates_nothing.only(Devices::Cpu));
fn a_child_allocates_nothing(cl: &Cl) {
    let (_children, out) = (cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT), cl.zeroed::<i32>(1));
    let kernel = cl.kernel(
        "kernel void run(global int *out) {
            clk_event_t first;
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), 0, NULL, &first, ^{});
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), 1, &first, NULL, ^{ atomic_inc(out); });
            release_event(first);
        }",
    );
    let allocations = allocations_in(|| cl.run(kernel.args(&[&out]), 250_000));
    assert_eq!(cl.read(&out), [250_000]);
    assert!(allocations < 5000, "{allocations}");
}

test!(a_pending_command_takes_at_most_a_kibibyte);
fn a_pending_command_takes_at_most_a_kibibyte(cl: &Cl) {
    const COMMANDS: usize = 10_000;
    let buffers: Vec<Buffer<c_int>> = (0..16).map(|_| cl.zeroed(1)).collect();
    let kernel_with = |pointers: usize, numbers: usize| {
        let names = (0..pointers).map(|index| format!("global int *p{index}"));
        let names: Vec<_> = names.chain((0..numbers).map(|i| format!("int n{i}"))).collect();
        let kernel = cl.kernel(&format!("kernel void run({}) {{ *p0 += 1; }}", names.join(",")));
        let pointers = buffers[..pointers].iter().map(|buffer| buffer as &dyn Argument);
        kernel.args(&Vec::from_iter(pointers.chain((0..numbers).map(|_| &1 as _))));
        kernel
    };
    let (few, many, host) = (kernel_with(3, 2), kernel_with(12, 8), Host::new([0]));
    let commands: [(&str, &dyn Fn() -> _); 4] = [
        ("few arguments", &|| cl.queue.launch(&few, 1, &[])),
        ("many arguments", &|| cl.queue.launch(&many, 1, &[])),
        ("write", &|| cl.queue.write(&buffers[0], 0, host, &[])),
        ("copy", &|| cl.queue.copy((&buffers[0], 0), (&buffers[1], 0), 1, &[])),
    ];
    for (name, enqueue) in commands {
        // A GPU's driver takes megabytes for its first allocation and its first launch.
        enqueue().wait();
        let (gate, mut events) = (cl.gate(), Vec::with_capacity(COMMANDS));
        cl.queue.barrier(&[&gate]);
        let before = heap_bytes();
        events.extend((0..COMMANDS).map(|_| enqueue()));
        let each = (heap_bytes() - before) / COMMANDS;
        assert!((100..=1024).contains(&each), "{name}: {each}");
        gate.open();
        cl.queue.finish();
    }
}

fn check_pending_children(cl: &Cl, children: usize, words: usize) {
    let (_children, out) = (cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT), cl.zeroed::<i32>(1));
    let kernel = cl.kernel(&format!(
        "kernel void run(global int *out) {{
            struct {{ long words[{words}]; }} table = {{ {{ get_global_id(0) }} }};
            // A parent that uses memory cannot run such a child in its own loop.
            if (*out == 0)
                enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1),
                               ^{{ if (table.words[*out] < 0) *out = 1; }});
        }}"
    ));
    cl.run(kernel.args(&[&out]), 1000);
    let before = peak_resident_bytes();
    cl.run(&kernel, children + 1000);
    let (each, captures) = ((peak_resident_bytes() - before) / children, 8 * (words + 1));
    assert!((captures..=captures + 128).contains(&each), "{each} with {captures} captured");
}

test!(a_pending_child_takes_128_bytes_and_its_captures.only(Devices::Cpu));
fn a_pending_child_takes_128_bytes_and_its_captures(cl: &Cl) {
    check_pending_children(cl, 1_000_000, 1);
}

test!(so_it_does_with_large_captures.only(Devices::Cpu));
fn so_it_does_with_large_captures(cl: &Cl) {
    check_pending_children(cl, 100_000, 130);
}

fn check_that_commands_run(cl: &Cl, (kernel, count): &(Kernel, Buffer<i32>)) {
    cl.run(kernel, 5);
    assert_eq!((cl.read(count), cl.read(&cl.buffer(&[7]))), (vec![5], vec![7]));
}

test!(a_build_holds_up_no_other_thread);
fn a_build_holds_up_no_other_thread(cl: &Cl) {
    let (counter, folder) = (counter(cl), tempfile::tempdir().unwrap());
    let header = folder.path().join("slow.h");
    assert!(Command::new("mkfifo").arg(&header).status().unwrap().success());
    thread::scope(|threads| {
        let options = format!("-I {}", folder.path().display());
        threads
            .spawn(move || drop(cl.program("#include \"slow.h\"\nkernel void run() {}", &options)));
        // This opens once the compiler is reading, which it then does until the pipe is closed.
        let _pipe = File::options().write(true).open(&header).unwrap();
        check_that_commands_run(cl, &counter);
        fs::remove_file(&header).and_then(|()| fs::write(&header, "")).unwrap();
    });
}

test!(a_release_holds_up_no_other_thread);
fn a_release_holds_up_no_other_thread(cl: &Cl) {
    static MEETING: Barrier = Barrier::new(2);
    extern "C" fn linger(_: cl_mem, _: *mut c_void) {
        MEETING.wait();
        MEETING.wait();
    }
    let counter = counter(cl);
    thread::scope(|threads| {
        threads.spawn(|| {
            let buffer = cl.buffer(&[0; 1000]);
            check!(clSetMemObjectDestructorCallback(buffer.raw(), Some(linger), null_mut()));
        });
        MEETING.wait();
        check_that_commands_run(cl, &counter);
        MEETING.wait();
    });
}
