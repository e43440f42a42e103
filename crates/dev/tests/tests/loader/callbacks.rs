//! Tests of event callbacks: when they run, on which thread, and what they may do. `Event::on`
//! aborts the process if one runs twice. A *gate* is a user event that holds commands back. An
//! event's `notice` sets a callback that sends the status to a channel.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Barrier, Mutex};

use sluice_tests::sys::*;
use sluice_tests::{Cl, Kernel, Queue, check, test};

use crate::kernels::counter;

test!(a_program_can_sleep_until_each_callback);
fn a_program_can_sleep_until_each_callback(cl: &Cl) {
    let (kernel, count) = counter(cl);
    for _ in 0..500 {
        let fired = cl.queue.launch(&kernel, 16, &[]).notice(CL_COMPLETE);
        assert_eq!(fired.recv(), Ok(CL_COMPLETE));
    }
    assert_eq!(cl.read(&count), [500 * 16]);
}

test!(each_status_has_its_callback_whenever_it_is_set);
fn each_status_has_its_callback_whenever_it_is_set(cl: &Cl) {
    const STATUSES: [i32; 3] = [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE];
    let (kernel, count) = counter(cl);
    for command in 0..3 {
        let gate = cl.gate();
        let event = match command {
            0 => cl.queue.launch(&kernel, 1, &[&gate]),
            1 => cl.queue.fill(&count, 0..1, &[0], &[&gate]),
            _ => cl.queue.marker(&[&gate]),
        };
        let early = STATUSES.map(|status| event.notice(status));
        assert!(early[1..].iter().all(|fired| fired.try_recv().is_err()));
        gate.open();
        assert_eq!(early.map(|fired| fired.recv().unwrap()), STATUSES);
        assert_eq!(STATUSES.map(|status| event.notice(status).recv().unwrap()), STATUSES);
    }
}

test!(callbacks_that_are_set_just_after_the_end_all_run);
fn callbacks_that_are_set_just_after_the_end_all_run(cl: &Cl) {
    let (kernel, _count) = counter(cl);
    for round in 0..500 {
        let launch = cl.queue.launch(&kernel, 1, &[]);
        // A blocking wait could run the launch on this thread. Polling leaves it to one of the
        // device's worker threads, which is then still awake when the callbacks are set.
        while launch.status() != CL_COMPLETE {
            std::thread::yield_now();
        }
        let notices: Vec<_> = (0..=round % 3).map(|_| launch.notice(CL_COMPLETE)).collect();
        assert!(notices.iter().all(|fired| fired.recv() == Ok(CL_COMPLETE)));
    }
}

test!(a_callback_is_given_the_error);
fn a_callback_is_given_the_error(cl: &Cl) {
    let ((kernel, _count), gate) = (counter(cl), cl.gate());
    let launch = cl.queue.launch(&kernel, 1, &[&gate]);
    let (of_gate, of_launch) = (gate.notice(CL_COMPLETE), launch.notice(CL_COMPLETE));
    gate.set(-1234);
    assert_eq!(of_gate.recv(), Ok(-1234));
    assert_eq!(of_launch.recv(), Ok(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
}

test!(a_callback_can_enqueue_the_next_launch);
fn a_callback_can_enqueue_the_next_launch(cl: &Cl) {
    fn relay(queue: Queue, kernel: Kernel, left: u32, done: Sender<()>) {
        if left == 0 {
            return done.send(()).unwrap();
        }
        queue
            .launch(&kernel, 1, &[])
            .on(CL_COMPLETE, move |_| relay(queue, kernel, left - 1, done));
    }
    let ((kernel, count), (done, ended)) = (counter(cl), mpsc::channel());
    relay(cl.queue.clone(), kernel, 2000, done);
    ended.recv().unwrap();
    assert_eq!(cl.read(&count), [2000]);
}

test!(a_relay_of_user_events_takes_no_stack);
fn a_relay_of_user_events_takes_no_stack(cl: &Cl) {
    let first = cl.gate();
    let mut last = first.clone();
    for _ in 0..50_000 {
        let next = cl.gate();
        std::mem::replace(&mut last, next.clone()).on(CL_COMPLETE, move |status| next.set(status));
    }
    first.open();
    assert_eq!(last.notice(CL_COMPLETE).recv(), Ok(CL_COMPLETE));
}

test!(a_blocked_callback_holds_up_no_command);
fn a_blocked_callback_holds_up_no_command(cl: &Cl) {
    let ((kernel, count), gate) = (counter(cl), cl.gate());
    let (enter, entered) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    cl.queue.launch(&kernel, 1, &[&gate]).on(CL_COMPLETE, move |_| {
        enter.send(()).unwrap();
        released.recv().unwrap();
    });
    let successor = cl.queue.launch(&kernel, 1000, &[]);
    gate.open();
    entered.recv().unwrap();
    // It polls, since a blocking call could run the work on this thread.
    let unrelated = cl.new_queue(0).launch(&kernel, 10, &[]);
    while successor.status() != CL_COMPLETE || unrelated.status() != CL_COMPLETE {
        std::thread::yield_now();
    }
    release.send(()).unwrap();
    assert_eq!(cl.read(&count), [1011]);
}

test!(what_a_callback_enqueues_runs_while_it_blocks);
fn what_a_callback_enqueues_runs_while_it_blocks(cl: &Cl) {
    let ((kernel, count), (done, ended)) = (counter(cl), mpsc::channel());
    for _ in 0..20 {
        let (gate, queue, next, done) = (cl.gate(), cl.queue.clone(), kernel.clone(), done.clone());
        cl.queue.launch(&kernel, 1, &[&gate]).on(CL_COMPLETE, move |_| {
            let launch = queue.launch(&next, 1, &[]);
            // It polls, since a blocking call could run the work on this thread.
            while launch.status() != CL_COMPLETE {
                std::thread::yield_now();
            }
            done.send(()).unwrap();
        });
        gate.open();
        ended.recv().unwrap();
    }
    assert_eq!(cl.read(&count), [40]);
}

test!(a_callback_can_wait_for_later_commands);
fn a_callback_can_wait_for_later_commands(cl: &Cl) {
    let ((kernel, count), gate, queue) = (counter(cl), cl.gate(), cl.queue.clone());
    let (send, seen) = mpsc::channel();
    let first = cl.queue.launch(&kernel, 1, &[&gate]);
    cl.queue.launch(&kernel, 1000, &[]);
    first.on(CL_COMPLETE, move |_| send.send(queue.fetch(&count)).unwrap());
    gate.open();
    assert_eq!(seen.recv().unwrap(), Ok(vec![1001]));
}

test!(a_callback_never_runs_inside_the_applications_call);
fn a_callback_never_runs_inside_the_applications_call(cl: &Cl) {
    let ((kernel, _count), calls) = (counter(cl), Arc::new(Mutex::new(0)));
    for round in 1..=200 {
        let (gate, (fire, fired), theirs) = (cl.gate(), mpsc::channel(), calls.clone());
        let held = calls.lock().unwrap();
        cl.queue.launch(&kernel, 1, &[&gate]).on(CL_COMPLETE, move |_| {
            *theirs.lock().unwrap() += 1;
            fire.send(()).unwrap();
        });
        gate.open();
        cl.queue.finish();
        drop(held);
        fired.recv().unwrap();
        assert_eq!(*calls.lock().unwrap(), round);
    }
}

test!(a_callback_can_block_until_a_later_one_runs);
fn a_callback_can_block_until_a_later_one_runs(cl: &Cl) {
    let ((kernel, _count), gate, (done, ended)) = (counter(cl), cl.gate(), mpsc::channel());
    let launch = cl.queue.launch(&kernel, 1, &[&gate]);
    let mut tell = done;
    for event in [&gate, &launch, &launch] {
        let (next, told) = mpsc::channel();
        let earlier = std::mem::replace(&mut tell, next);
        event.on(CL_COMPLETE, move |_| {
            told.recv().unwrap();
            earlier.send(()).unwrap();
        });
    }
    launch.on(CL_COMPLETE, move |_| tell.send(()).unwrap());
    gate.open();
    ended.recv().unwrap();
}

test!(any_number_of_blocked_callbacks_let_a_later_one_run);
fn any_number_of_blocked_callbacks_let_a_later_one_run(cl: &Cl) {
    const BLOCKED: usize = 1000;
    let (gate, meeting) = (cl.gate(), Arc::new(Barrier::new(BLOCKED + 1)));
    let markers = Vec::from_iter((0..BLOCKED).map(|_| cl.queue.marker(&[&gate])));
    for marker in &markers {
        let meeting = meeting.clone();
        // When a callback blocks, another thread takes over after a timeout, which halves each
        // time. Callbacks that return at once, in between, must not reset that timeout.
        marker.on(CL_COMPLETE, drop);
        marker.on(CL_COMPLETE, move |_| _ = meeting.wait());
    }
    gate.open();
    meeting.wait();
}

test!(a_callback_can_set_a_user_event_that_the_application_has_released);
fn a_callback_can_set_a_user_event_that_the_application_has_released(cl: &Cl) {
    let (gate, (release, released)) = (cl.gate(), mpsc::channel::<()>());
    let (marker, handle) = (cl.queue.marker(&[&gate]), gate.0.expose_provenance());
    gate.on(CL_SUBMITTED, move |_| {
        let _ = released.recv();
        check!(clSetUserEventStatus(std::ptr::with_exposed_provenance_mut(handle), CL_COMPLETE));
    });
    drop((gate, release));
    marker.wait();
}

test!(a_callback_has_a_large_stack_and_takes_no_signals);
fn a_callback_has_a_large_stack_and_takes_no_signals(cl: &Cl) {
    let (gate, (send, seen)) = (cl.gate(), mpsc::channel());
    gate.on(CL_COMPLETE, move |_| {
        std::hint::black_box(&mut [0u8; 4 << 20]);
        // SAFETY: the set is plain data, which the first call fills in.
        let is_blocked = unsafe {
            let mut blocked = std::mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
            libc::sigismember(&blocked, libc::SIGTERM)
        };
        send.send(is_blocked).unwrap();
    });
    gate.open();
    assert_eq!(seen.recv(), Ok(1));
}
