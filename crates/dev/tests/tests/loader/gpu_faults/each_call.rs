//! Fault injection: each function of the CUDA driver fails in turn, under work that calls them all.
//!
//! The tests run over the *stand-in*, an imitation of NVIDIA's driver library that needs no GPU.
//! Its kernels wait while their *gate*, an `int` on the host, is 0. `STAND_IN_FAIL` gives it a
//! function, an error, how many calls work first, and optionally how many then fail.
//!
//! A *fault* is an error that CUDA calls sticky: every later call gives it too. Any other error is
//! said to *pass*. `word` and `variable` find the stand-in's variables by name.

use std::collections::BTreeSet;
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{env, thread};

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Program, Queue, call, create, setting, test};
use tempfile::TempDir;

use super::{
    FOR_GOOD, Fixture, ILLEGAL_ADDRESS, SOURCE, StandIn, gate, launch_batch, variable, word,
};
use crate::waiting::wait_until;

const OUT_OF_MEMORY: i32 = 2;
const LAUNCH_OUT_OF_RESOURCES: i32 = 701;
const COOPERATIVE_LAUNCH_TOO_LARGE: i32 = 720;
const UNKNOWN_TO_SLUICE: i32 = 12_345;

/// Transient errors, after which the GPU is still usable: all that `cuda.h` lists as running out of
/// memory, and a few more.
const PASSING: [(&str, i32); 20] = [
    ("cuCtxCreate_v2", OUT_OF_MEMORY),
    ("cuCtxCreate_v2", 46),
    ("cuEventCreate", OUT_OF_MEMORY),
    ("cuGraphCreate", OUT_OF_MEMORY),
    ("cuGraphInstantiateWithFlags", OUT_OF_MEMORY),
    ("cuGraphLaunch", OUT_OF_MEMORY),
    ("cuGraphLaunch", UNKNOWN_TO_SLUICE),
    ("cuLaunchCooperativeKernel", COOPERATIVE_LAUNCH_TOO_LARGE),
    ("cuLaunchKernel", LAUNCH_OUT_OF_RESOURCES),
    ("cuLaunchKernel", OUT_OF_MEMORY),
    ("cuMemAddressReserve", OUT_OF_MEMORY),
    ("cuMemAllocFromPoolAsync", OUT_OF_MEMORY),
    ("cuMemCreate", OUT_OF_MEMORY),
    ("cuMemHostAlloc", OUT_OF_MEMORY),
    ("cuMemMap", OUT_OF_MEMORY),
    ("cuMemPoolCreate", OUT_OF_MEMORY),
    ("cuMemSetAccess", OUT_OF_MEMORY),
    ("cuModuleLoadData", OUT_OF_MEMORY),
    ("cuLinkAddData_v2", 222),
    ("cuStreamCreate", OUT_OF_MEMORY),
];

/// Functions that Sluice calls for several purposes, such as start-up, small and large transfers,
/// `printf` and child kernels. Each of this many first calls is made to fail in turn.
const SEVERAL_PLACES: [(&str, u32); 7] = [
    ("cuEventCreate", 3),
    ("cuLaunchKernel", 3),
    ("cuMemAddressReserve", 2),
    ("cuMemCreate", 2),
    ("cuMemHostAlloc", 5),
    ("cuMemMap", 2),
    ("cuStreamCreate", 4),
];

fn ok(code: cl_int) -> Result<(), cl_int> {
    if code == CL_SUCCESS { Ok(()) } else { Err(code) }
}

/// Fills the first bytes of a buffer, and waits.
pub fn fill<T>(queue: &Queue, buffer: &Buffer<T>) -> Result<(), cl_int> {
    let (memory, pattern) = (buffer.raw(), c"abcd".as_ptr().cast());
    for length in [1, 2, 4] {
        ok(call!(clEnqueueFillBuffer(
            queue.0,
            memory,
            pattern,
            length,
            0,
            4,
            0,
            null(),
            null_mut()
        )))?;
    }
    ok(call!(clFinish(queue.0)))
}

/// Builds for both devices. If the GPU fails, the program still serves the CPU.
fn build(cl: &Cl) -> (Program, Result<(), cl_int>) {
    let (text, length) = (SOURCE.as_ptr().cast(), SOURCE.len());
    let program =
        Program::from_raw(create!(clCreateProgramWithSource(cl.context, 1, &text, &length)));
    let code =
        call!(clBuildProgram(program.0, 0, null(), c"-cl-std=CL2.0".as_ptr(), None, null_mut()));
    (program, ok(code))
}

fn transfers(Fixture { cl, gpu, .. }: &Fixture) -> Result<(), cl_int> {
    for size in [64, 1 << 20] {
        let values = Vec::from_iter((0..size).map(|at| at as u8));
        let buffer = cl.buffer(&values);
        assert!(gpu.fetch(&buffer)? == values);
        fill(gpu, &buffer)?;
        let (origin, region, mut corner) = ([0; 3], [2, 2, 1], [0u8; 4]);
        let (origin, region, to) = (origin.as_ptr(), region.as_ptr(), corner.as_mut_ptr().cast());
        ok(call!(clEnqueueReadBufferRect(
            gpu.0,
            buffer.raw(),
            1,
            origin,
            origin,
            region,
            8,
            0,
            0,
            0,
            to,
            0,
            null(),
            null_mut()
        )))?;
        assert_eq!(corner, [b'a', b'b', 8, 9]);
    }
    let shared = call!(clSVMAlloc(cl.context, 0, 3 << 20, 0));
    call!(clSVMFree(cl.context, shared));
    if shared.is_null() { Err(CL_MEM_OBJECT_ALLOCATION_FAILURE) } else { Ok(()) }
}

fn launches(fixture: &Fixture) -> Result<(), cl_int> {
    let finish = |queue: &Queue| ok(call!(clFinish(queue.0)));
    for name in ["first", "third", "parent"] {
        fixture.launch(name, gate(1));
        finish(&fixture.gpu)?;
    }
    let (profiled, closed) =
        (fixture.cl.queue_on(fixture.cl.devices[0], CL_QUEUE_PROFILING_ENABLE), gate(0));
    // The wait list names a kernel that is not the last on its CUDA stream, so a second stream must
    // wait for the first.
    let (held, open) = (fixture.launch("first", closed), fixture.kernel("first", gate(1)));
    fixture.launch("first", closed);
    (0..2).for_each(|_| drop(profiled.launch(&open, 1, &[&held])));
    closed.store(1, SeqCst);
    finish(&fixture.gpu).and(finish(&profiled))?;
    profiled.launch(&open, 1, &[]);
    finish(&profiled)?;

    let open = gate(1);
    launch_batch(fixture, open);
    finish(&fixture.gpu)?;
    assert_eq!(open.load(SeqCst), 301, "each kernel runs once");
    Ok(())
}

/// Uses the GPU in every way, and then the CPU. Returns the first error, with the messages that the
/// context's callback got and the build log.
pub fn work(cl: &Cl) -> Result<(), (cl_int, String)> {
    let (program, built) = build(cl);
    let fixture = Fixture::with(cl, program);
    let result = built.and_then(|()| transfers(&fixture)).and_then(|()| launches(&fixture));
    assert_eq!(fixture.count_on_the_cpu(&cl.zeroed(1)), 100);
    result.map_err(|code| (code, cl.messages().join("\n") + &fixture.program.log(cl.devices[0])))
}

/// Runs `body` with a function failing as `wish` says.
fn fail(stand_in: &StandIn, body: impl Fn(&Cl), wish: &str) {
    let empty = TempDir::new().unwrap();
    // The assembler is called only for code that the cache lacks.
    let cache = (setting::CACHE_DIR, empty.path().to_str().unwrap());
    let cache = wish.starts_with("cuLink").then_some(cache);
    stand_in.run(body, &Vec::from_iter(cache.into_iter().chain([("STAND_IN_FAIL", wish)])));
}

test!(work_undisturbed.subprocess());
pub fn work_undisturbed(cl: &Cl) {
    assert_eq!(work(cl), Ok(()));
}

test!(work_through_a_passing_error.subprocess());
fn work_through_a_passing_error(cl: &Cl) {
    let wish = env::var("STAND_IN_FAIL").unwrap();
    let [function, status, _] = Vec::from_iter(wish.split(' '))[..] else { unreachable!() };
    if function.starts_with("cuGraph") {
        return assert_eq!(work(cl), Ok(()), "{wish}: graphs are only a quicker way");
    }
    let (code, said) = work(cl).expect_err(&wish);
    let is_memory = status.parse() == Ok(OUT_OF_MEMORY);
    let is_expected = [CL_BUILD_PROGRAM_FAILURE, CL_OUT_OF_RESOURCES].contains(&code)
        || is_memory && code == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    assert!(is_expected, "{wish}: {code}");
    assert!(
        said.contains(function) && said.contains("out of memory") == is_memory,
        "{wish}: {said}"
    );
    // This tells the stand-in to stop failing.
    variable::<AtomicUsize>(c"is_mended").store(1, SeqCst);
    assert_eq!(work(cl), Ok(()), "{wish}");
}

test!(the_context_outlives_each_error_that_passes.only(Devices::Cpu));
fn the_context_outlives_each_error_that_passes(_: &Cl) {
    let stand_in = StandIn::new();
    for (function, status) in PASSING {
        let places = SEVERAL_PLACES.iter().find(|(name, _)| *name == function);
        for earlier in 0..places.map_or(1, |(_, count)| *count) {
            let wish = format!("{function} {status} {earlier}");
            fail(&stand_in, work_through_a_passing_error, &wish);
        }
    }
}

test!(work_through_a_fault.subprocess());
fn work_through_a_fault(cl: &Cl) {
    let wish = env::var("STAND_IN_FAIL").unwrap();
    // A fault while looking for GPUs leaves the CPU alone.
    if cl.devices.len() == 1 {
        let (kernel, count) = crate::kernels::counter(cl);
        cl.run(&kernel, 3);
        return assert_eq!(cl.read(&count), [3]);
    }
    // Some calls come late, in the background, or only when the timing is right.
    let fails = |round| {
        // Released memory is freed only once it has gone unused for a while.
        thread::sleep(Duration::from_millis(if round % 20 == 19 { 250 } else { 0 }));
        work(cl).err()
    };
    let (_, said) = (0..200).find_map(fails).expect(&wish);
    assert!(said.contains(FOR_GOOD), "{wish}: {said}");
    assert!(work(cl).is_err(), "{wish}");
}

test!(a_fault_may_show_at_any_call.only(Devices::Cpu).limit_seconds(600));
fn a_fault_may_show_at_any_call(_: &Cl) {
    let stand_in = StandIn::new();
    let calls = stand_in.run(work_undisturbed, &[("STAND_IN_LIST", "1")]);
    // `STAND_IN_LIST` printed the name of each function that was called. `cuStreamQuery` is left
    // out, since Sluice calls it only when a stream stalls. The tests of faulting kernels cover it.
    let functions = BTreeSet::from_iter(calls.lines().filter(|&it| it != "cuStreamQuery"));
    assert!(functions.len() >= 40, "{functions:?}");
    for function in functions {
        let wish = format!("{function} {ILLEGAL_ADDRESS} 0");
        fail(&stand_in, work_through_a_fault, &wish);
    }
}

test!(work_with_no_signals.subprocess());
fn work_with_no_signals(cl: &Cl) {
    let (_, said) = work(cl).unwrap_err();
    assert!(said.contains("Sluice cannot use it again until the process ends"), "{said}");
}

test!(a_stream_that_cannot_report_strands_no_waiter.only(Devices::Cpu));
fn a_stream_that_cannot_report_strands_no_waiter(_: &Cl) {
    StandIn::new().run(work_with_no_signals, &[("STAND_IN_FAIL", "cuStreamWriteValue32_v2 801 0")]);
}

test!(work_with_a_long_kernel.subprocess());
fn work_with_a_long_kernel(cl: &Cl) {
    let (fixture, slow) = (Fixture::new(cl), gate(0));
    let launch = fixture.launch("first", slow);
    // Sluice asks the driver for faults only when a stream has made no progress for a while. This
    // waits for more queries than the 20 calls that the test has fail.
    let queries = word(c"stream_queries");
    let before = queries.load(SeqCst);
    wait_until(|| queries.load(SeqCst) >= before + 25);
    slow.store(1, SeqCst);
    launch.wait();
    assert_eq!(work(cl), Ok(()));
}

test!(an_error_in_watching_a_stream_may_pass.only(Devices::Cpu));
fn an_error_in_watching_a_stream_may_pass(_: &Cl) {
    let stand_in = StandIn::new();
    for wish in
        ["cuStreamQuery 900 0", "cuStreamQuery 12345 0 20", "cuStreamWriteValue32_v2 2 0 20"]
    {
        stand_in.run(work_with_a_long_kernel, &[("STAND_IN_FAIL", wish)]);
    }
}

test!(work_after_a_refused_batch.subprocess());
fn work_after_a_refused_batch(cl: &Cl) {
    let (fixture, slow) = (Fixture::new(cl), gate(0));
    // With so many launches pending, Sluice collects the later ones in a batch before it sends them
    // to the driver. So the successors of the one that is refused have already started.
    let events = Vec::from_iter((0..200).map(|_| fixture.launch("first", slow)));
    slow.store(1, SeqCst);
    assert!(events[199].wait_for_failure() < 0);
    assert!(events[..150].iter().all(|event| event.status() == CL_COMPLETE));
    assert!(events[150..].iter().all(|event| event.status() < 0));
    let _ = call!(clFinish(fixture.gpu.0));
    assert_eq!(work(cl), Ok(()));
}

test!(a_refused_batch_of_launches_costs_only_those.only(Devices::Cpu));
fn a_refused_batch_of_launches_costs_only_those(_: &Cl) {
    let wish = format!("cuLaunchKernel {OUT_OF_MEMORY} 150 1");
    StandIn::without("cuGraphCreate").run(work_after_a_refused_batch, &[("STAND_IN_FAIL", &wish)]);
}
