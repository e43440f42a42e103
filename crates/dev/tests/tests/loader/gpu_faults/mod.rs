//! Tests of the GPU's failures. They run over the *stand-in*, an imitation of NVIDIA's driver
//! library that needs no GPU.
//!
//! The stand-in runs no PTX. Its kernels take a *gate*, the address of an `int`. They wait while
//! that is 0, and if it is negative they fault with the error that it is the negative of.

mod each_call;
mod features;
mod loading;
mod memory;
mod own_cuda;
mod transfers;
mod waits;

use std::ffi::CStr;
use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::{env, thread};

use sluice_abi::gpu::GpuLaunch;
use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Event, Host, Kernel, Program, Queue, create, test};

use crate::fork::in_a_child;
use crate::native::BuildFolder;
use crate::waiting::{threads_named, wait_until};

const ILLEGAL_ADDRESS: i32 = 700;
/// How Sluice's message ends after a fault, an error that leaves the GPU unusable.
const FOR_GOOD: &str = "CUDA cannot recover until the process ends";

const SOURCE: &str = r#"
    kernel void first(long gate) {}
    kernel void second(long gate, global int *out) { *out = 1; }
    kernel void third(long gate) { printf("%ld", gate); }
    kernel void parent(long gate) {
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{});
    }
    kernel void count(global int *n) { atomic_inc(n); }
"#;

macro_rules! embedded {
    ($($name:literal)*) => {[$((
        $name,
        include_str!(concat!("../../../../../devices/cuda/tests/stand_in/driver/", $name)),
    )),*]};
}

/// The name and the text of each of the stand-in driver's files, with its header first.
const STAND_IN_SOURCES: [(&str, &str); 10] = embedded!(
    "driver.h" "contexts.c" "devices.c" "failures.c" "graphs.c" "kernels.c" "memory.c" "modules.c"
    "streams.c" "textures.c"
);

struct StandIn(BuildFolder);

impl StandIn {
    fn new() -> Self {
        Self::compile(&[])
    }

    /// A driver that lacks a function.
    fn without(function: &str) -> Self {
        Self::compile(&[&format!("-D{function}=hidden")])
    }

    fn compile(flags: &[&str]) -> Self {
        let folder = BuildFolder::new();
        let [(header, text), first, rest @ ..] = STAND_IN_SOURCES;
        folder.write(header, text);
        let rest = rest.map(|(name, text)| folder.write(name, text));
        let mut flags = [&["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"], flags].concat();
        flags.extend(rest.iter().map(String::as_str));
        folder.compile("libcuda.so.1", first, &flags);
        Self(folder)
    }

    /// A value of `LD_LIBRARY_PATH` under which it is the driver.
    fn library_path(&self) -> String {
        let rest = env::var("LD_LIBRARY_PATH").unwrap_or_default();
        format!("{}:{rest}", self.0.path("")).trim_end_matches(':').into()
    }

    /// Runs `body` in a context of the CPU and this GPU, and returns what it printed.
    #[track_caller]
    fn run(&self, body: impl Fn(&Cl), settings: &[(&str, &str)]) -> String {
        let path = self.library_path();
        let settings = [&[("LD_LIBRARY_PATH", &*path)], settings].concat();
        String::from_utf8(Devices::Both.subprocess(body, &settings).stdout).unwrap()
    }
}

/// Registers a test whose body runs over the stand-in.
macro_rules! over_the_stand_in {
    ($name:ident, $body:ident) => {
        test!($body.subprocess());
        test!($name.only(Devices::Cpu));
        fn $name(_: &Cl) {
            StandIn::new().run($body, &[]);
        }
    };
}
use over_the_stand_in;

/// One of the stand-in's global variables, by the name of its symbol.
fn variable<T>(name: &CStr) -> &'static T {
    // SAFETY: the library is loaded for good, and the caller names the variable's atomic type.
    unsafe {
        let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD);
        libc::dlsym(library, name.as_ptr()).cast::<T>().as_ref().unwrap()
    }
}

/// One of the stand-in's counters or flags.
fn word(name: &CStr) -> &'static AtomicUsize {
    variable(name)
}

/// A new gate, which lives for good.
fn gate(value: i32) -> &'static AtomicI32 {
    Box::leak(Box::new(value.into()))
}

/// A queue on each device, and a program for both.
struct Fixture<'a> {
    cl: &'a Cl,
    cpu: Queue,
    gpu: Queue,
    program: Program,
}

impl<'a> Fixture<'a> {
    fn new(cl: &'a Cl) -> Self {
        Self::with(cl, cl.program(SOURCE, "-cl-std=CL2.0"))
    }

    fn with(cl: &'a Cl, program: Program) -> Self {
        // A kernel's first parameter may name a counter for it to write as it starts. The stand-in
        // must be told where in the parameter that is.
        variable::<AtomicUsize>(c"signal_offset")
            .store(offset_of!(GpuLaunch, signal_address), SeqCst);
        let [gpu, cpu] = [0, 1].map(|index| cl.queue_on(cl.devices[index], 0));
        Self { cl, cpu, gpu, program }
    }

    fn kernel(&self, name: &str, gate: &AtomicI32) -> Kernel {
        self.program.kernel(name).args(&[&(gate.as_ptr() as u64)]).clone()
    }

    fn launch(&self, name: &str, gate: &AtomicI32) -> Event {
        self.gpu.launch(&self.kernel(name, gate), 1, &[])
    }

    #[track_caller]
    fn count_on_the_cpu(&self, count: &Buffer<i32>) -> i32 {
        self.cpu.launch(self.program.kernel("count").args(&[count]), 100, &[]).wait();
        self.cpu.fetch(count).unwrap()[0]
    }

    /// Checks that the context's callback has had one message, which says that the GPU faulted in
    /// `place`.
    #[track_caller]
    fn expect_blame(&self, place: &str) {
        let cause = "an illegal memory access was encountered";
        assert_eq!(
            self.cl.messages(),
            [format!("the GPU stopped in {place}: {cause}; {FOR_GOOD}")]
        );
    }
}

over_the_stand_in!(a_fault_fails_what_it_affects_and_the_cpu_goes_on, fault_among_others);
fn fault_among_others(cl: &Cl) {
    let (fixture, faulty) = (Fixture::new(cl), gate(0));
    let (lost, kept) = (cl.zeroed::<i32>(1), cl.zeroed::<i32>(1));
    let before = fixture.launch("first", gate(1));
    let kernel = fixture.kernel("second", faulty);
    let culprit = fixture.gpu.launch(kernel.args(&[&(faulty.as_ptr() as u64), &lost]), 1, &[]);
    let behind = fixture.launch("first", gate(1));
    let on_the_cpu = fixture.cpu.marker(&[&culprit]);
    let notices = [&culprit, &behind, &on_the_cpu].map(|event| event.notice(CL_COMPLETE));
    // Both are on their stream once the buffer has arrived.
    while behind.status() > CL_SUBMITTED {
        thread::yield_now();
    }
    thread::scope(|threads| {
        for event in [&culprit, &behind, &on_the_cpu] {
            threads.spawn(|| event.wait_for_failure());
        }
        faulty.store(-ILLEGAL_ADDRESS, SeqCst);
    });
    assert!(notices.iter().all(|notice| notice.recv().unwrap() < 0));
    assert_eq!((before.status(), culprit.status()), (CL_COMPLETE, CL_OUT_OF_RESOURCES));
    fixture.expect_blame("kernel `second`");

    assert_eq!(fixture.count_on_the_cpu(&kept), 100);
    assert_eq!(fixture.cpu.fetch(&lost), Err(CL_OUT_OF_RESOURCES));
    fixture.cpu.write(&lost, 0, Host::new([5]), &[]);
    assert_eq!(fixture.count_on_the_cpu(&lost), 105);

    assert_eq!(fixture.launch("first", gate(1)).wait_for_failure(), CL_OUT_OF_RESOURCES);
    assert_eq!(fixture.gpu.fetch(&kept), Err(CL_OUT_OF_RESOURCES));
    let messages = cl.messages();
    assert!(messages.len() > 1 && messages.iter().all(|it| *it == messages[0]), "{messages:?}");
}

test!(fault_with_a_status.subprocess());
fn fault_with_a_status(cl: &Cl) {
    let status: i32 = env::var("STATUS").unwrap().parse().unwrap();
    let launch = Fixture::new(cl).launch("third", gate(-status));
    assert_eq!(launch.notice(CL_COMPLETE).recv(), Ok(CL_OUT_OF_RESOURCES));
    print!("{}", cl.messages().join("\n"));
}

test!(each_error_that_a_kernel_can_end_in_is_final.only(Devices::Cpu));
fn each_error_that_a_kernel_can_end_in_is_final(_: &Cl) {
    let stand_in = StandIn::new();
    for status in [214, 220, 226, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 999] {
        let message = stand_in.run(fault_with_a_status, &[("STATUS", &status.to_string())]);
        assert_eq!(
            message,
            format!("the GPU stopped in kernel `third`: error {status}; {FOR_GOOD}")
        );
    }
}

over_the_stand_in!(a_fault_in_a_child_names_its_parent, fault_in_a_child);
fn fault_in_a_child(cl: &Cl) {
    let fixture = Fixture::new(cl);
    variable::<AtomicI32>(c"children_gate").store(-ILLEGAL_ADDRESS, SeqCst);
    assert_eq!(fixture.launch("parent", gate(1)).wait_for_failure(), CL_OUT_OF_RESOURCES);
    fixture.expect_blame("kernel `parent` or its children");
}

over_the_stand_in!(a_fault_in_a_graph_names_its_kernel, fault_in_a_graph);
fn fault_in_a_graph(cl: &Cl) {
    let (fixture, open) = (Fixture::new(cl), gate(1));
    (0..100).for_each(|_| fixture.launch("first", open).wait());
    assert_eq!(variable::<AtomicUsize>(c"longest_graph_launched").load(SeqCst), 1);
    assert_eq!(
        fixture.launch("first", gate(-ILLEGAL_ADDRESS)).wait_for_failure(),
        CL_OUT_OF_RESOURCES
    );
    fixture.expect_blame("kernel `first`");
}

/// Enqueues so many launches at once that Sluice sends some to the driver as a *launch batch*: one
/// CUDA graph of several kernels. They all wait for `gate`.
fn launch_batch(fixture: &Fixture, gate: &AtomicI32) -> Vec<Event> {
    let kernel = fixture.kernel("first", gate);
    let start = fixture.cl.gate();
    let events = Vec::from_iter((0..300).map(|_| fixture.gpu.launch(&kernel, 1, &[&start])));
    start.open();
    events
}

over_the_stand_in!(a_fault_in_a_launch_batch_names_its_kernel, fault_in_a_launch_batch);
fn fault_in_a_launch_batch(cl: &Cl) {
    let fixture = Fixture::new(cl);
    // On a busy machine, pauses between the submissions can keep a launch batch from filling.
    let (gate, events) = loop {
        let gate = gate(0);
        let events = launch_batch(&fixture, gate);
        if variable::<AtomicUsize>(c"longest_graph_launched").load(SeqCst) > 1 {
            break (gate, events);
        }
        gate.store(1, SeqCst);
        fixture.gpu.finish();
    };
    gate.store(-ILLEGAL_ADDRESS, SeqCst);
    assert!(events.iter().all(|event| event.wait_for_failure() < 0));
    let messages = cl.messages();
    assert!(
        messages[0].starts_with("the GPU stopped in kernel `first`: an illegal"),
        "{messages:?}"
    );
}

over_the_stand_in!(a_full_gpu_has_room_again_at_once, fill_the_gpu);
fn fill_the_gpu(cl: &Cl) {
    let fixture = Fixture::new(cl);
    let occupy = || {
        let buffer =
            Buffer::<u8>::from_raw(create!(clCreateBuffer(cl.context, 0, 400 << 20, null_mut())));
        each_call::fill(&fixture.gpu, &buffer).map(|()| buffer)
    };
    let (_kept, mut last) = (occupy().unwrap(), occupy().unwrap());
    for round in 1..=3 {
        assert_eq!(occupy().err(), Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        assert!(cl.messages()[round - 1].contains("out of memory"), "{:?}", cl.messages());
        // Another thread frees it, slowly. The allocation must come while that is under way.
        let (freed, size) = (word(c"freed_bytes"), last.size());
        let before = freed.load(SeqCst);
        drop(last);
        wait_until(|| freed.load(SeqCst) >= before + size);
        last = occupy().unwrap();
    }
}

over_the_stand_in!(a_forked_child_has_the_cpu_and_is_told_of_the_gpu, fork_while_busy);
fn fork_while_busy(cl: &Cl) {
    let (fixture, busy) = (Fixture::new(cl), gate(0));
    let (count, moving) = (cl.zeroed::<i32>(1), cl.zeroed::<i32>(1));
    fixture.gpu.fetch(&count).unwrap();
    let mut spare = Some((cl.zeroed::<i32>(1), cl.program(SOURCE, "-cl-std=CL2.0")));
    fixture.gpu.fetch(&spare.as_ref().unwrap().0).unwrap();
    // With every stream taken, this buffer's move to the GPU stays under way.
    let queues = Vec::from_iter((0..17).map(|_| cl.queue_on(cl.devices[0], 0)));
    queues[1..].iter().for_each(|queue| drop(queue.launch(&fixture.kernel("first", busy), 1, &[])));
    queues[0].launch(
        fixture.program.kernel("second").args(&[&(busy.as_ptr() as u64), &moving]),
        1,
        &[],
    );
    for _ in 0..10 {
        in_a_child(|| {
            assert_eq!(fixture.launch("first", gate(1)).wait_for_failure(), CL_OUT_OF_RESOURCES);
            assert!(cl.messages()[0].starts_with("CUDA does not work in a forked child"));
            assert_eq!([&count, &moving].map(|it| fixture.count_on_the_cpu(it)), [100, 100]);
            drop(spare.take());
        });
    }
    busy.store(1, SeqCst);
    queues.iter().for_each(Queue::finish);
}

fn own_threads() -> usize {
    threads_named(&["sluice-gpu", "sluice-gpu-grow", "sluice-stage"])
}

test!(idle_threads_end_and_come_back.only(Devices::Gpu));
fn idle_threads_end_and_come_back(cl: &Cl) {
    threads_come_and_go(cl);
}

over_the_stand_in!(idle_threads_of_the_gpu_end_and_come_back, threads_come_and_go);
fn threads_come_and_go(cl: &Cl) {
    let buffer = cl.zeroed::<u8>(3 << 20);
    for round in 1..=2 {
        let written = cl.queue.write(&buffer, 0, Host::new(vec![round; 3 << 20]), &[]);
        let filled = cl.queue.fill(&buffer, 0..4, &[9], &[&written]);
        assert_eq!(filled.notice(CL_COMPLETE).recv(), Ok(CL_COMPLETE));
        assert_eq!(cl.read(&buffer)[3..5], [9, round]);
        assert!(own_threads() > 0);
        wait_until(|| own_threads() == 0);
    }
}
