//! Tests of how a command's failure spreads to later commands, where it stops, and which call
//! reports it. A *gate* is a user event that holds commands back. An event's `notice` sets a
//! callback that sends the status to a channel. `counter` makes a buffer, and a kernel that adds 1
//! to it for each work-item, so the total shows which launches ran.

use std::sync::{Barrier, mpsc};
use std::thread;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Event, Host, Queue, call, test};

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

/// Makes a command of `queue` fail, by releasing a user event that it waits for without setting it.
/// Only a callback has seen the failure, so the queue's next blocking call must still report it.
fn fail_unheard(cl: &Cl, queue: &Queue) -> Event {
    let (gate, (sender, told)) = (cl.gate(), mpsc::channel());
    let doomed = queue.marker(&[&gate]);
    let own = doomed.clone();
    // The callback also queries the status, as a library might for its log. That must not count as
    // having reported the failure.
    doomed.on(CL_COMPLETE, move |status| sender.send([status, own.status()]).unwrap());
    drop(gate);
    assert_eq!(told.recv(), Ok([DEPENDENCY_FAILED; 2]));
    doomed
}

test!(a_callback_cannot_hide_it_from_the_next_blocking_call);
fn a_callback_cannot_hide_it_from_the_next_blocking_call(cl: &Cl) {
    for flags in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
        let ((kernel, count), queue) = (counter(cl), cl.new_queue(flags));
        let blocking_calls: [(&dyn Fn() -> cl_int, cl_int); 3] = [
            (&|| queue.fetch(&count).err().unwrap_or(CL_SUCCESS), DEPENDENCY_FAILED),
            (&|| call!(clFinish(queue.0)), CL_OUT_OF_RESOURCES),
            (&|| call!(clWaitForEvents(1, &queue.marker(&[]).0)), DEPENDENCY_FAILED),
        ];
        for (round, (block, error)) in (1..).zip(blocking_calls) {
            (0..round).for_each(|_| drop(fail_unheard(cl, &queue)));
            // The queue takes new work, and other queues know nothing of it.
            let launch = queue.launch(&kernel, 1, &[]);
            assert_eq!(launch.notice(CL_COMPLETE).recv(), Ok(CL_COMPLETE));
            assert_eq!(cl.read(&count), [round]);
            assert_eq!([block(), block()], [error, CL_SUCCESS]);
        }
    }
}

test!(so_it_is_in_each_queue_that_it_reached);
fn so_it_is_in_each_queue_that_it_reached(cl: &Cl) {
    let (values, other) = (cl.buffer(&[1]), cl.new_queue(0));
    cl.queue.marker(&[&fail_unheard(cl, &other)]);
    assert_eq!(cl.queue.fetch(&values), Err(DEPENDENCY_FAILED));
    assert_eq!(other.fetch(&values), Ok(vec![1]));
}

test!(no_later_call_returns_what_one_has_or_what_came_after_its_command);
fn no_later_call_returns_what_one_has_or_what_came_after_its_command(cl: &Cl) {
    let earlier = cl.queue.marker(&[]);
    let failed = fail_unheard(cl, &cl.queue);
    earlier.wait();
    assert_eq!(failed.status(), DEPENDENCY_FAILED);
    cl.queue.finish();
    fail_unheard(cl, &cl.queue).wait_for_failure();
    cl.queue.finish();
}

test!(a_blocking_call_inside_a_callback_does_not_use_it_up);
fn a_blocking_call_inside_a_callback_does_not_use_it_up(cl: &Cl) {
    let (values, failed) = (cl.buffer(&[1]), fail_unheard(cl, &cl.queue));
    let (own, queue, (sender, told)) = (failed.clone(), cl.queue.clone(), mpsc::channel());
    failed.on(CL_COMPLETE, move |_| {
        let (waited, finished) = (own.wait_for_failure(), call!(clFinish(queue.0)));
        sender.send([waited, finished, call!(clWaitForEvents(1, &queue.marker(&[]).0))]).unwrap();
    });
    assert_eq!(told.recv(), Ok([DEPENDENCY_FAILED, CL_OUT_OF_RESOURCES, DEPENDENCY_FAILED]));
    assert_eq!([(); 2].map(|()| cl.queue.fetch(&values)), [Err(DEPENDENCY_FAILED), Ok(vec![1])]);
}

test!(it_reaches_a_blocking_call_that_waits_for_a_later_command_of_its_queue);
fn it_reaches_a_blocking_call_that_waits_for_a_later_command_of_its_queue(cl: &Cl) {
    let (values, [first, between]) = (cl.buffer(&[1]), [(); 2].map(|()| cl.new_queue(0)));
    for has_ended in [true, false] {
        let gate = cl.gate();
        fail_unheard(cl, &first);
        let later = first.marker(&[&gate]);
        if has_ended {
            gate.open();
        }
        cl.queue.marker(&[&between.marker(&[&later])]);
        if !has_ended {
            gate.open();
        }
        assert_eq!(cl.queue.fetch(&values), Err(DEPENDENCY_FAILED));
        [&cl.queue, &between, &first].into_iter().for_each(Queue::finish);
    }
}

test!(a_program_that_only_polls_is_told_by_one_later_event);
fn a_program_that_only_polls_is_told_by_one_later_event(cl: &Cl) {
    let (values, output) = (cl.buffer(&[1]), Host::new([0]));
    fail_unheard(cl, &cl.queue);
    // Both reads run, so their callbacks see success. But a program that only polls has no other
    // way to learn of the earlier failure, so the first read that it polls reports that instead.
    for expected in [DEPENDENCY_FAILED, CL_COMPLETE] {
        let read = cl.queue.read(&values, 0, output, &[]);
        let (own, (sender, told)) = (read.clone(), mpsc::channel());
        read.on(CL_COMPLETE, move |_| sender.send(own.status()).unwrap());
        assert_eq!(told.recv(), Ok(CL_COMPLETE));
        assert_eq!([read.status(), read.status()], [expected; 2]);
    }
    cl.queue.finish();
}
