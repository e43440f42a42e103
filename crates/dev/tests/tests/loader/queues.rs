//! The order of commands: queues, wait lists, markers and barriers.
//!
//! Nothing here is timed. A command is held back by a user event, its *gate*, so a call that
//! wrongly waits for it hangs. The kernel of `recorder` appends a decimal digit to a number, which
//! then shows the order of the launches.

use std::thread;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Host, Kernel, create, test};

use crate::kernels::{counter, recorder};

const OUT_OF_ORDER: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

test!(an_in_order_queue_stays_behind_a_blocked_command);
fn an_in_order_queue_stays_behind_a_blocked_command(cl: &Cl) {
    let ((kernel, order), gate) = (recorder(cl), cl.gate());
    cl.queue.launch(kernel.args(&[&order, &1]), 1, &[&gate]);
    let second = cl.queue.launch(kernel.args(&[&order, &2]), 1, &[]);
    cl.queue.launch(kernel.args(&[&order, &3]), 1, &[]);
    assert_eq!(cl.new_queue(0).fetch(&order).unwrap(), [0]);
    assert!(second.status() > CL_RUNNING);
    gate.open();
    assert_eq!(cl.read(&order), [123]);
}

test!(an_out_of_order_queue_runs_past_a_blocked_command);
fn an_out_of_order_queue_runs_past_a_blocked_command(cl: &Cl) {
    let ((kernel, order), gate, queue) = (recorder(cl), cl.gate(), cl.new_queue(OUT_OF_ORDER));
    queue.launch(kernel.args(&[&order, &1]), 1, &[&gate]);
    queue.launch(kernel.args(&[&order, &2]), 1, &[]).wait();
    assert_eq!(queue.fetch(&order).unwrap(), [2]);
    gate.open();
    queue.finish();
    assert_eq!(cl.read(&order), [21]);
}

test!(a_barrier_holds_later_commands_and_a_marker_does_not);
fn a_barrier_holds_later_commands_and_a_marker_does_not(cl: &Cl) {
    let ((kernel, order), gate, queue) = (recorder(cl), cl.gate(), cl.new_queue(OUT_OF_ORDER));
    queue.launch(kernel.args(&[&order, &1]), 1, &[&gate]);
    let marker = queue.marker(&[]);
    queue.launch(kernel.args(&[&order, &2]), 1, &[]).wait();
    let barrier = queue.barrier(&[]);
    let last = queue.launch(kernel.args(&[&order, &3]), 1, &[]);
    assert!([&marker, &barrier, &last].iter().all(|event| event.status() > CL_RUNNING));
    gate.open();
    last.wait();
    assert_eq!([marker.status(), barrier.status()], [CL_COMPLETE; 2]);
    assert_eq!(cl.read(&order), [213]);
}

test!(a_barrier_with_a_wait_list_waits_for_that_alone);
fn a_barrier_with_a_wait_list_waits_for_that_alone(cl: &Cl) {
    let ((kernel, order), queue) = (recorder(cl), cl.new_queue(OUT_OF_ORDER));
    let (slow, listed) = (cl.gate(), cl.gate());
    queue.launch(kernel.args(&[&order, &1]), 1, &[&slow]);
    let elsewhere = cl.queue.launch(kernel.args(&[&order, &2]), 1, &[&listed]);
    queue.barrier(&[&elsewhere]);
    let behind = queue.launch(kernel.args(&[&order, &3]), 1, &[]);
    listed.open();
    behind.wait();
    slow.open();
    queue.finish();
    assert_eq!(cl.read(&order), [231]);
}

test!(wait_lists_span_queues);
test!(wait_lists_span_queues.only(Devices::Both));
fn wait_lists_span_queues(cl: &Cl) {
    let kernel = cl.kernel("kernel void run(global int *x) { x[get_global_id(0)] += 1; }");
    let queues: Vec<_> = cl.devices.iter().cycle().take(4).map(|&d| cl.queue_on(d, 0)).collect();
    let (size, values) = (1 << 18, cl.zeroed(1 << 18));
    let (input, output) = (Host::new(vec![0; size]), Host::new(vec![0; size]));
    for round in 0..10 {
        let gate = cl.gate();
        let written = queues[0].write(&values, 0, input, &[&gate]);
        let first = queues[1].launch(kernel.args(&[&values]), size, &[&written]);
        let second = queues[2].launch(&kernel, size, &[&first]);
        let read = queues[3].read(&values, 0, output, &[&second]);
        // A write takes its data when it runs, so this is not too late.
        input.set(&vec![round * 7; size]);
        gate.open();
        read.wait();
        assert!(output.get().iter().all(|&value| value == round * 7 + 2), "round {round}");
    }
}

test!(large_transfers_return_while_they_cannot_run);
fn large_transfers_return_while_they_cannot_run(cl: &Cl) {
    let size = 48 << 20;
    let (from, to, gate) = (cl.zeroed::<u8>(size), cl.zeroed::<u8>(size), cl.gate());
    let (input, output) = (Host::new(vec![7; size]), Host::new(vec![0; size]));
    cl.queue.marker(&[&gate]);
    cl.queue.write(&from, 0, input, &[]);
    cl.queue.copy((&from, 0), (&to, 0), size, &[]);
    let read = cl.queue.read(&to, 0, output, &[]);
    assert!(read.status() > CL_RUNNING);
    gate.open();
    assert_eq!(read.notice(CL_COMPLETE).recv(), Ok(CL_COMPLETE));
    assert!(output.get() == input.get());
}

test!(a_write_sees_an_earlier_read_of_the_same_memory);
fn a_write_sees_an_earlier_read_of_the_same_memory(cl: &Cl) {
    for size in [1, 1 << 20] {
        let (from, to, relay) =
            (cl.buffer(&vec![7; size]), cl.zeroed(size), Host::new(vec![0; size]));
        let (kernel, _count) = counter(cl);
        cl.queue.launch(&kernel, 1 << 16, &[]);
        cl.queue.read(&from, 0, relay, &[]);
        cl.queue.write(&to, 0, relay, &[]);
        assert!(cl.read(&to).iter().all(|&value| value == 7), "{size}");
    }
}

test!(commands_progress_with_no_flush_and_no_wait);
fn commands_progress_with_no_flush_and_no_wait(cl: &Cl) {
    let (kernel, count) = counter(cl);
    for _ in 0..100 {
        let launch = cl.queue.launch(&kernel, 3, &[]);
        while launch.status() != CL_COMPLETE {
            thread::yield_now();
        }
    }
    assert_eq!(cl.read(&count), [300]);
}

test!(a_long_chain_takes_no_stack);
fn a_long_chain_takes_no_stack(cl: &Cl) {
    let ((kernel, count), gate) = (counter(cl), cl.gate());
    let queues = [cl.new_queue(0), cl.new_queue(OUT_OF_ORDER)];
    let mut last = gate.clone();
    for link in 0..50_000 {
        let queue = &queues[link % 2];
        last = if link % 100 == 0 {
            queue.launch(&kernel, 1, &[&last])
        } else {
            queue.marker(&[&last])
        };
    }
    gate.open();
    last.wait();
    assert_eq!(cl.read(&count), [500]);
}

test!(many_threads_share_one_queue);
fn many_threads_share_one_queue(cl: &Cl) {
    let (kernel, count) = counter(cl);
    thread::scope(|threads| {
        for _ in 0..8 {
            let own = Kernel::from_raw(create!(clCloneKernel(kernel.0)));
            threads.spawn(move || {
                for round in 0..300 {
                    let launch = cl.queue.launch(&own, 100, &[]);
                    if round % 3 == 0 {
                        launch.wait()
                    } else {
                        cl.queue.finish()
                    }
                    assert_eq!(launch.status(), CL_COMPLETE);
                }
            });
        }
    });
    assert_eq!(cl.read(&count), [8 * 300 * 100]);
}

test!(pending_commands_outlive_what_they_use);
fn pending_commands_outlive_what_they_use(cl: &Cl) {
    let (gate, output) = (cl.gate(), Host::new([0]));
    let read = {
        let ((kernel, count), queue) = (counter(cl), cl.new_queue(0));
        queue.launch(&kernel, 5, &[&gate]);
        queue.read(&count, 0, output, &[])
    };
    gate.open();
    read.wait();
    assert_eq!(output.get(), [5]);
}
