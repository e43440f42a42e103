//! Tests of the times that `clGetEventProfilingInfo` gives for commands. A *gate* is a user event
//! that holds commands back.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Event, Host, call, enqueue, test};

use crate::kernels::counter;

/// Queued, submitted, started, ended and complete.
pub fn times(event: &Event) -> [u64; 5] {
    std::array::from_fn(|index| event.profile(CL_PROFILING_COMMAND_QUEUED + index as u32))
}

test!(times_are_in_order_for_every_command);
fn times_are_in_order_for_every_command(cl: &Cl) {
    let ((kernel, _count), queue) = (counter(cl), cl.new_queue(CL_QUEUE_PROFILING_ENABLE));
    for size in [16, 1 << 20] {
        let (values, host) = (cl.zeroed::<i32>(2 * size), Host::new(vec![0; size]));
        let (raw, memory, origin, extent) = (queue.0, values.raw(), [0; 3], [16, 1, 1]);
        let (origin, extent, bytes) = (origin.as_ptr(), extent.as_ptr(), host.pointer());
        let (view, mapped) = queue.map(&values, 0..size, CL_MAP_WRITE, &[]);
        let events = [
            mapped,
            enqueue!(clEnqueueUnmapMemObject(raw, memory, view.cast()), &[]),
            enqueue!(clEnqueueMigrateMemObjects(raw, 1, &memory, CL_MIGRATE_MEM_OBJECT_HOST), &[]),
            enqueue!(
                clEnqueueReadBufferRect(raw, memory, 0, origin, origin, extent, 0, 0, 0, 0, bytes),
                &[]
            ),
            queue.write(&values, 0, host, &[]),
            queue.launch(&kernel, size, &[]),
            queue.marker(&[]),
            queue.fill(&values, 0..size, &[1], &[]),
            queue.copy((&values, 0), (&values, size), size, &[]),
            queue.barrier(&[]),
            queue.read(&values, size, host, &[]),
        ];
        queue.finish();
        let times = events.each_ref().map(times);
        for (index, own) in times.iter().enumerate() {
            assert!(own[0] > 0 && own.is_sorted(), "command {index}: {own:?}");
        }
        for (index, pair) in times.windows(2).enumerate() {
            assert!(pair[0][3] <= pair[1][2], "command {index} overlaps the next: {pair:?}");
        }
    }
}

test!(a_blocked_command_starts_after_its_gate_opens);
fn a_blocked_command_starts_after_its_gate_opens(cl: &Cl) {
    let ((kernel, _count), gate) = (counter(cl), cl.gate());
    let queue = cl.new_queue(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let blocked = queue.launch(&kernel, 1, &[&gate]);
    let meanwhile = queue.launch(&kernel, 1, &[]);
    meanwhile.wait();
    gate.open();
    blocked.wait();
    let ([queued, _, started, ..], [other_queued, ..]) = (times(&blocked), times(&meanwhile));
    assert!(queued <= other_queued && other_queued < started);
}

test!(times_need_profiling_and_a_complete_command);
fn times_need_profiling_and_a_complete_command(cl: &Cl) {
    let gate = cl.gate();
    let pending = cl.new_queue(CL_QUEUE_PROFILING_ENABLE).marker(&[&gate]);
    let unprofiled = cl.queue.marker(&[]);
    unprofiled.wait();
    for event in [&gate, &pending, &unprofiled] {
        let (mut time, name) = (0u64, CL_PROFILING_COMMAND_END);
        let (into, size) = ((&raw mut time).cast(), std::ptr::null_mut());
        let result = call!(clGetEventProfilingInfo(event.0, name, 8, into, size));
        assert_eq!(result, CL_PROFILING_INFO_NOT_AVAILABLE);
    }
    gate.open();
}

// A GPU sends such launches to its driver in batches, and times them from inside the kernels.
test!(each_launch_of_a_burst_has_its_own_times);
fn each_launch_of_a_burst_has_its_own_times(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *x, uint turns) {
            uint value = *x;
            for (uint turn = 0; turn < turns; turn++) value = (value ^ value >> 7) * 2654435761u + 1;
            *x = value;
        }",
    );
    let (value, queue) = (cl.zeroed::<u32>(1), cl.new_queue(CL_QUEUE_PROFILING_ENABLE));
    let launch =
        |turns: u32, after: &[&Event]| queue.launch(kernel.args(&[&value, &turns]), 1, after);
    launch(0, &[]).wait();
    let (gate, long) = (cl.gate(), [150, 201]);
    let events = Vec::from_iter(
        (0..300).map(|index| launch(if long.contains(&index) { 1 << 22 } else { 0 }, &[&gate])),
    );
    gate.open();
    queue.finish();
    let times = Vec::from_iter(events.iter().map(times));
    assert!(times.iter().all(|own| own.is_sorted()), "{times:?}");
    assert!(times.windows(2).all(|pair| pair[0][3] <= pair[1][2]), "{times:?}");
    // No processor makes four million dependent multiplications in a millisecond.
    assert!(long.iter().all(|&index| times[index][3] - times[index][2] > 1_000_000), "{times:?}");
}

// A start and an end that were read from different clocks would cut every duration by their offset.
test!(a_brief_launch_takes_some_time);
fn a_brief_launch_takes_some_time(cl: &Cl) {
    let ((kernel, _count), queue) = (counter(cl), cl.new_queue(CL_QUEUE_PROFILING_ENABLE));
    let duration = |_| {
        let event = queue.launch(&kernel, 1000, &[]);
        event.wait();
        let [_, _, started, ended, _] = times(&event);
        ended - started
    };
    // The timer of an older GPU ticks only once in a microsecond.
    assert!((0..100).map(duration).sum::<u64>() > 100 * 50);
}
