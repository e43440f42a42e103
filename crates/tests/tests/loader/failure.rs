//! How a failure spreads, and where it stops.

use std::sync::Barrier;
use std::thread;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Host, test};

use crate::kernels::counter;

const DEPENDENCY_FAILED: i32 = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

test!(it_follows_wait_lists_across_queues);
test!(it_follows_wait_lists_across_queues.only(Devices::Both));
fn it_follows_wait_lists_across_queues(cl: &Cl) {
    let ((kernel, count), gate) = (counter(cl), cl.gate());
    let queues: Vec<_> = cl.devices.iter().cycle().take(3).map(|&d| cl.queue_on(d, 0)).collect();
    let first = queues[0].launch(&kernel, 1, &[&gate]);
    let marker = queues[1].marker(&[&first]);
    let last = queues[2].launch(&kernel, 1, &[&marker]);
    gate.set(-1000);
    assert_eq!(last.wait_for_failure(), DEPENDENCY_FAILED);
    assert_eq!([gate.status(), first.status()], [-1000, DEPENDENCY_FAILED]);
    for queue in &queues {
        queue.launch(&kernel, 10, &[]).wait();
    }
    assert_eq!(cl.read(&count), [30]);
}

test!(it_reaches_what_is_behind_it_in_order_and_then_stops);
fn it_reaches_what_is_behind_it_in_order_and_then_stops(cl: &Cl) {
    let ((kernel, count), gate, output) = (counter(cl), cl.gate(), Host::new([-1]));
    cl.queue.launch(&kernel, 1, &[]);
    cl.queue.launch(&kernel, 10, &[&gate]);
    cl.queue.launch(&kernel, 100, &[]);
    let read = cl.queue.read(&count, 0, output, &[]);
    gate.set(-1);
    cl.queue.launch(&kernel, 1000, &[]);
    assert_eq!(cl.read(&count), [1001]);
    assert_eq!((read.status(), output.get()), (DEPENDENCY_FAILED, vec![-1]));
}

test!(it_spares_the_rest_of_an_out_of_order_queue);
fn it_spares_the_rest_of_an_out_of_order_queue(cl: &Cl) {
    let ((kernel, count), bad, good) = (counter(cl), cl.gate(), cl.gate());
    let queue = cl.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let doomed = queue.launch(&kernel, 1, &[&bad]);
    let spared = queue.launch(&kernel, 10, &[&good]);
    bad.set(-1);
    assert_eq!(doomed.wait_for_failure(), DEPENDENCY_FAILED);
    good.open();
    spared.wait();
    assert_eq!(cl.read(&count), [10]);
}

test!(a_command_behind_an_old_failure_never_runs);
fn a_command_behind_an_old_failure_never_runs(cl: &Cl) {
    let (values, gate, output) = (cl.buffer(&[1]), cl.gate(), Host::new([7]));
    gate.set(-1);
    assert_eq!(cl.queue.read(&values, 0, output, &[&gate]).wait_for_failure(), DEPENDENCY_FAILED);
    assert_eq!(output.get(), [7]);
    assert_eq!(cl.read(&values), [1]);
}

test!(a_write_that_never_ran_leaves_the_old_contents.only(Devices::Both));
test!(a_write_that_never_ran_leaves_the_old_contents);
fn a_write_that_never_ran_leaves_the_old_contents(cl: &Cl) {
    for &device in &cl.devices {
        let ((kernel, count), gate, queue) = (counter(cl), cl.gate(), cl.queue_on(device, 0));
        cl.run(&kernel, 5);
        let write = queue.write(&count, 0, Host::new([100]), &[&gate]);
        gate.set(-1);
        write.wait_for_failure();
        queue.launch(&kernel, 1, &[]).wait();
        assert_eq!(cl.read(&count), [6]);
    }
}

test!(two_failures_at_once_end_a_command_once);
fn two_failures_at_once_end_a_command_once(cl: &Cl) {
    let (kernel, count) = counter(cl);
    for _ in 0..300 {
        let (gates, together) = ([cl.gate(), cl.gate()], Barrier::new(2));
        let fired = cl.queue.launch(&kernel, 1, &[&gates[0], &gates[1]]).notice(CL_COMPLETE);
        thread::scope(|threads| {
            for gate in &gates {
                threads.spawn(|| {
                    together.wait();
                    gate.set(-1);
                });
            }
        });
        assert_eq!(fired.recv(), Ok(DEPENDENCY_FAILED));
    }
    assert_eq!(cl.read(&count), [0]);
}
