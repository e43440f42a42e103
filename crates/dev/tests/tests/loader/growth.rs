//! Tests for leaks and for quadratic time: repeating a call must take neither ever more memory, nor
//! ever more time for each repetition. A *gate* is a user event that holds commands back.
//!
//! Nothing is timed. The counts are such that quadratic work would run far past a test's limit.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Host, Queue, call, check, create, enqueue, info, setting, test};

use crate::costs::heap_bytes;
use crate::kernels::counter;
use crate::waiting::wait_until;

const MANY: usize = 300_000;

static CALLS: AtomicUsize = AtomicUsize::new(0);

extern "C" fn count_call(_: cl_event, _: cl_int, _: *mut c_void) {
    CALLS.fetch_add(1, SeqCst);
}

fn await_calls(count: usize) {
    wait_until(|| CALLS.load(SeqCst) >= count);
}

test!(callbacks_on_one_event.only(Devices::Cpu));
fn callbacks_on_one_event(cl: &Cl) {
    let gate = cl.gate();
    for _ in 0..MANY {
        check!(clSetEventCallback(gate.0, CL_COMPLETE, Some(count_call), null_mut()));
    }
    gate.open();
    await_calls(MANY);
}

test!(open_mappings);
fn open_mappings(cl: &Cl) {
    // The mappings have gaps between them, so a context with a GPU must also track the coherence of
    // each as a separate range of bytes.
    let (buffer, count) = (cl.zeroed::<u8>(MANY), MANY / 2);
    let (queue, memory, none) = (cl.queue.0, buffer.raw(), null_mut());
    cl.read(&buffer);
    let map = |at| {
        create!(clEnqueueMapBuffer(queue, memory, 0, CL_MAP_WRITE, 2 * at, 1, 0, null(), none))
    };
    let addresses = Vec::from_iter((0..count).map(map));
    assert_eq!(info!(u32, clGetMemObjectInfo(memory, CL_MEM_MAP_COUNT)) as usize, count);
    for &address in addresses.iter().rev() {
        check!(clEnqueueUnmapMemObject(queue, memory, address, 0, null(), none));
    }
    assert_eq!(info!(u32, clGetMemObjectInfo(memory, CL_MEM_MAP_COUNT)), 0);
    cl.queue.finish();
}

/// The heap must come back to where it was, once other threads have caught up.
#[track_caller]
fn expect_no_leak(name: &str, rounds: usize, round: impl Fn()) {
    (0..rounds / 10).for_each(|_| round());
    let (before, start) = (heap_bytes(), Instant::now());
    (0..rounds).for_each(|_| round());
    wait_until(|| {
        let grown = heap_bytes().saturating_sub(before);
        let is_back = grown <= 16 * rounds;
        assert!(
            is_back || start.elapsed().as_secs() < 60,
            "{name}: {} bytes a round",
            grown / rounds
        );
        is_back
    });
}

test!(abandoned_user_events.only(Devices::Cpu));
fn abandoned_user_events(cl: &Cl) {
    let ((kernel, count), rounds) = (counter(cl), 2000);
    let watch =
        |event| check!(clSetEventCallback(event, CL_COMPLETE, Some(count_call), null_mut()));
    expect_no_leak("with callbacks and commands", rounds, || {
        let gate = cl.gate();
        watch(gate.0);
        watch(cl.queue.launch(&kernel, 1, &[&gate]).0);
        cl.queue.fill(&cl.zeroed::<u8>(100), 0..100, &[1], &[]);
    });
    await_calls(2 * (rounds + rounds / 10));
    assert!(cl.queue.fetch(&count).is_err(), "commands were lost");
    assert_eq!(cl.read(&count), [0]);
}

test!(abandoned_user_events_do_not_outrun_slow_callbacks.only(Devices::Cpu));
fn abandoned_user_events_do_not_outrun_slow_callbacks(cl: &Cl) {
    for made in 0..1000 {
        cl.gate().on(CL_COMPLETE, move |_| {
            // The callbacks must be slow. Releasing an event waits a short while for its callback,
            // and the first outlasts that wait, as it might on a machine under load.
            thread::sleep(Duration::from_millis(if made == 0 { 300 } else { 1 }));
            CALLS.fetch_add(1, SeqCst);
        });
        let backlog = made + 1 - CALLS.load(SeqCst);
        assert!(backlog < 200, "{backlog} callbacks are pending");
    }
}

test!(sub_devices.only(Devices::Cpu).with(&[(setting::THREADS, "4")]));
fn sub_devices(cl: &Cl) {
    let first_part = |device, units| {
        let (how, mut part) = ([CL_DEVICE_PARTITION_BY_COUNTS, units, 0, 0], null_mut());
        check!(clCreateSubDevices(device, how.as_ptr(), 1, &mut part, null_mut()));
        part
    };
    expect_no_leak("sub-devices", 2000, || {
        let half = first_part(cl.device, 2);
        let quarter = first_part(half, 1);
        let context = create!(clCreateContext(null(), 1, &quarter, None, null_mut()));
        [half, quarter].into_iter().for_each(|device| check!(clReleaseDevice(device)));
        // The context keeps its sub-device alive, and the sub-device keeps its parent alive.
        Queue::new(context, quarter, &[0]).marker(&[]).wait();
        assert_eq!(info!(u32, clGetDeviceInfo(half, CL_DEVICE_MAX_COMPUTE_UNITS)), 2);
        check!(clReleaseContext(context));
    });
}

test!(other_objects.only(Devices::Cpu));
fn other_objects(cl: &Cl) {
    extern "C" fn ignore(_: *mut c_void, _: *mut c_void) {}
    let program = cl.program("kernel void run(global int *x) { *x += 1; }", "");
    let host = Host::new([0; 64]);
    expect_no_leak("queues, kernels and buffers", 2000, || {
        let (queue, whole) = (cl.new_queue(CL_QUEUE_PROFILING_ENABLE), cl.zeroed::<i32>(256));
        let (part, _children) = (whole.part(0..64), cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT));
        check!(clSetMemObjectDestructorCallback(part.raw(), Some(ignore), null_mut()));
        queue.launch(program.kernel("run").args(&[&part]), 1, &[]);
        queue.write(&part, 0, host, &[]);
        // The mapping is left open.
        queue.map(&whole, 0..1, CL_MAP_READ, &[]).1.wait();
    });
    expect_no_leak("contexts and shared memory", 2000, || {
        let context = create!(clCreateContext(null(), 1, &cl.device, None, null_mut()));
        check!(clSetContextDestructorCallback(context, Some(ignore), null_mut()));
        let (queue, shared) =
            (Queue::new(context, cl.device, &[0]), call!(clSVMAlloc(context, 0, 64, 0)));
        enqueue!(clEnqueueSVMFree(queue.0, 1, &shared.cast_const(), None, null_mut()), &[]).wait();
        check!(clReleaseContext(context));
    });
}

test!(programs.only(Devices::Cpu));
fn programs(cl: &Cl) {
    let out = cl.zeroed::<i32>(1);
    for source in [
        "kernel void run(global int *x) { *x = 1; }",
        "global int calls; kernel void run(global int *x) { *x = ++calls; }",
    ] {
        expect_no_leak(source, 500, || cl.run(cl.kernel(source).args(&[&out]), 1));
        assert_eq!(cl.read(&out), [1]);
    }
}
