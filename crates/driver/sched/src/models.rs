//! Models of the dependency graph: small tests that the model checker `loom` runs in every
//! interleaving of their threads, under `cargo xtask models`. A `Probe` is a counter that stands
//! for the application's data, and fails the model if two uses of it race.
//!
//! `check(n, model)` tries every run with at most `n` preemptions, and `let_time_pass` ends every
//! long sleep. `Event::manual` gives an event and the `Completion` that ends it. A device that
//! orders commands itself has a `Domain`. Once it has *issued* a command, at a point that a `Fence`
//! names, successors in that domain may start. A failure follows its queue until the application
//! *knows* of it, and is *hidden* if only callbacks were told. A `Reservation` keeps the thread for
//! callbacks alive.

use std::sync::Arc;

use sluice_os::sync::{Probe, check, let_time_pass};
use sluice_os::{SpinLock, spawn};

use crate::*;

const FAILED: Result<(), Failure> = Err(Failure::Dependency);

/// Runs `body` on another thread.
fn meanwhile(body: impl FnOnce() + Send + 'static) {
    spawn("model", body).unwrap();
}

fn wait(event: &Event) -> Result<(), Failure> {
    event.wait(|_| ())
}

/// An event that another thread ends with `result`, after it has added to the probe.
fn elsewhere(result: Result<(), i32>) -> (Event, Probe) {
    let ((event, completion), probe) = (Event::manual(), Probe::default());
    let theirs = probe.clone();
    meanwhile(move || {
        theirs.add();
        completion.finish(result);
    });
    (event, probe)
}

struct Calls<F>(F);

impl<F: FnOnce(&Completion) + Send + 'static> Work for Calls<F> {
    fn start(self, completion: Completion) {
        self.0(&completion);
        completion.finish(Ok(()));
    }
}

fn adds(probe: &Probe) -> impl Work {
    let probe = probe.clone();
    Calls(move |_: &Completion| probe.add())
}

#[test]
fn a_spin_lock_admits_one_thread_at_a_time() {
    check(4, || {
        let (count, (done, completion)) = (Arc::new(SpinLock::new(0)), Event::manual());
        let theirs = count.clone();
        meanwhile(move || {
            *theirs.lock(|_| unreachable!()) += 1;
            completion.finish(Ok(()));
        });
        *count.lock(|_| unreachable!()) += 1;
        wait(&done).unwrap();
        assert_eq!(*count.lock(|_| unreachable!()), 2);
    });
}

#[test]
fn a_thread_that_polls_sees_what_the_command_wrote() {
    check(4, || {
        let (event, probe) = elsewhere(Ok(()));
        assert!(!event.is_ended() || probe.get() == 1);
    });
}

#[test]
fn a_waiter_wakes() {
    check(5, || {
        let (event, probe) = elsewhere(Ok(()));
        assert_eq!((wait(&event), probe.get()), (Ok(()), 1));
    });
}

/// Another thread ends one predecessor of a command as this one links it and ends the other.
fn race_two_predecessors(theirs: Result<(), i32>, ours: Result<(), i32>) {
    check(3, move || {
        let ((first, written), (second, completion)) = (elsewhere(theirs), Event::manual());
        let command = Event::spawn(adds(&written), [&first, &second]);
        assert!(theirs.is_err() || !command.is_ended());
        completion.finish(ours);
        let is_well = theirs.and(ours).is_ok();
        assert_eq!(wait(&command), if is_well { Ok(()) } else { FAILED });
        assert_eq!((wait(&first).is_ok(), written.get()), (theirs.is_ok(), 1 + u32::from(is_well)));
    });
}

#[test]
fn a_command_starts_once_after_both_its_predecessors() {
    race_two_predecessors(Ok(()), Ok(()));
}

#[test]
fn a_command_never_starts_if_a_predecessor_fails() {
    race_two_predecessors(Err(-1), Ok(()));
    race_two_predecessors(Err(-1), Err(-2));
}

#[test]
fn commands_from_two_threads_take_turns_in_one_queue() {
    check(3, || {
        let (queue, ran) = (Arc::new(Queue::default()), Probe::default());
        let (done, completion) = Event::manual();
        let (theirs, work) = (queue.clone(), adds(&ran));
        meanwhile(move || {
            theirs.push(work, Placement::IN_ORDER, []);
            completion.finish(Ok(()));
        });
        queue.push(adds(&ran), Placement::IN_ORDER, []);
        wait(&done).unwrap();
        assert_eq!((wait(&queue.end().unwrap()), ran.get()), (Ok(()), 2));
    });
}

#[test]
fn a_queue_that_pauses_runs_every_command() {
    check(2, || {
        let (queue, ran, (gate, _)) = (Queue::default(), Probe::default(), elsewhere(Ok(())));
        queue.push(NoWork, Placement::IN_ORDER, [&gate]);
        (0..3).for_each(|_| drop(queue.push(adds(&ran), Placement::IN_ORDER, [])));
        assert_eq!((wait(&queue.end().unwrap()), ran.get()), (Ok(()), 3));
    });
}

#[test]
fn a_failure_follows_the_queue_exactly_until_it_is_known() {
    check(2, || {
        let (queue, (gate, _)) = (Queue::default(), elsewhere(Err(-1)));
        let doomed = queue.push(NoWork, Placement::IN_ORDER, [&gate]);
        let before = queue.push(NoWork, Placement::IN_ORDER, []);
        assert!(wait(&doomed) == FAILED && doomed.acknowledge());
        let after = queue.push(NoWork, Placement::IN_ORDER, []);
        assert_eq!((wait(&before), wait(&after)), (FAILED, Ok(())));
    });
}

#[test]
fn a_successor_starts_behind_a_fence_or_after_the_end() {
    struct Issues;
    impl Work for Issues {
        fn start(self, completion: Completion) {
            meanwhile(|| {
                completion.event().issued(Fence(7));
                completion.finish(Ok(()));
            });
        }
    }
    check(3, || {
        let on_device = Placement { domain: Some(Domain::unique()), ..Placement::IN_ORDER };
        let queue = Queue::default();
        let first = queue.push(Issues, on_device, []);
        let before = first.clone();
        let work = Calls(move |own: &Completion| {
            assert!(own.after() == [Fence(7)] || before.is_ended());
            own.running();
        });
        assert_eq!(wait(&queue.push(work, on_device, [])), Ok(()));
        assert!(first.is_ended());
    });
}

/// An event that a callback for the end of `event` completes.
fn called_back(event: &Event) -> Event {
    let (called, completion) = Event::manual();
    event.on(Stage::Ended, |_| drop(completion.finish(Ok(()))));
    called
}

fn ended() -> Event {
    Event::spawn(NoWork, [])
}

#[test]
fn a_callback_runs_though_it_is_set_as_the_command_ends() {
    check(3, || assert_eq!(wait(&called_back(&elsewhere(Ok(())).0)), Ok(())));
}

/// The *runner* is the thread that runs callbacks. It ends when it has long been idle.
#[test]
fn a_callback_wakes_or_replaces_a_runner_that_is_idle() {
    for does_time_pass in [false, true] {
        check(3, move || {
            let event = ended();
            assert_eq!(wait(&called_back(&event)), Ok(()));
            if does_time_pass {
                let_time_pass();
            }
            assert_eq!(wait(&called_back(&event)), Ok(()));
        });
    }
}

#[test]
fn a_callback_can_wait_for_a_later_one() {
    check(2, || {
        let (event, (later, opener), (done, completion)) =
            (ended(), Event::manual(), Event::manual());
        event.on(Stage::Ended, move |_| drop(completion.finish(wait(&later).map_err(|_| -1))));
        event.on(Stage::Ended, |_| drop(opener.finish(Ok(()))));
        assert_eq!(wait(&done), Ok(()));
    });
}

#[test]
fn a_failure_that_a_callback_was_told_of_is_returned_once() {
    check(2, || {
        let (queue, (gate, _)) = (Queue::default(), elsewhere(Err(-1)));
        let doomed = queue.push(NoWork, Placement::IN_ORDER, [&gate]);
        assert_eq!(wait(&called_back(&doomed)), Ok(()));
        let after = queue.push(NoWork, Placement::IN_ORDER, []);
        assert_eq!(wait(&after), Ok(()));
        assert_eq!([(); 2].map(|()| after.take_hidden_failure()), [FAILED.err(), None]);
    });
}

#[test]
fn a_callback_runs_though_its_runner_was_retiring_as_it_was_reserved() {
    check(2, || {
        drop(Reservation::for_event());
        let_time_pass();
        let _thread = Reservation::for_event();
        assert_eq!(wait(&called_back(&ended())), Ok(()));
    });
}

/// The counts of an `Arc` are not simulated, so the writer's event is kept alive.
#[test]
fn a_command_knows_of_a_write_to_the_host_until_that_has_been_made() {
    check(3, || {
        let (queue, (writer, written)) = (Queue::default(), elsewhere(Ok(())));
        queue.push(NoWork, Placement::IN_ORDER, [&writer]);
        queue.push(NoWork, Placement::IN_ORDER, []);
        let look = |ancestors: &Ancestors| {
            assert!(ancestors.may_write(&(0..1)) || written.get() == 1);
            NoWork
        };
        assert_eq!(wait(&queue.push_with(look, Placement::IN_ORDER, [])), Ok(()));
    });
}
