//! Tests of the dependency graph of commands: order, failure and callbacks. There is no device. The
//! test gets each started command's `Completion`, and ends the command itself.
//!
//! A command is *issued* when its device has put it in an order of its own, such as a GPU's stream,
//! at a *fence*. Successors for the same device (the same *domain*) may then start behind it.
//!
//! `Event::manual` gives an event and the `Completion` that ends it, like a user event. A
//! `Placement` says whether a command waits for all earlier ones of its queue, and whether it holds
//! back all later ones. A failure follows its queue until it is *known*: `acknowledge` records that
//! the application has been told, and returns whether that is the first time.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_sched::*;

/// Work that only sends its completion to the test.
struct Handed(Sender<Completion>);

impl Work for Handed {
    fn start(self, completion: Completion) {
        self.0.send(completion).unwrap();
    }
}

fn handed() -> (Handed, Receiver<Completion>) {
    let (sender, receiver) = mpsc::channel();
    (Handed(sender), receiver)
}

const COMPLETE: Status = Status::Reached(Stage::Ended);
const INHERITED: Status = Status::Failed(Failure::Dependency);

fn on_new_device() -> Placement {
    Placement { domain: Some(Domain::unique()), ..Placement::IN_ORDER }
}

#[test]
fn long_chains_complete_and_fail_without_recursion() {
    for (result, expected) in
        [(Some(Ok(())), COMPLETE), (Some(Err(-1)), INHERITED), (None, INHERITED)]
    {
        let queue = Queue::default();
        let (gate, opener) = Event::manual();
        queue.push(NoWork, Placement::IN_ORDER, [&gate]);
        for _ in 0..200_000 {
            queue.push(NoWork, Placement::IN_ORDER, []);
        }
        match result {
            Some(result) => drop(opener.finish(result)),
            None => drop(opener),
        }
        assert_eq!(queue.end().unwrap().status(), expected);
    }
}

#[test]
fn a_failure_follows_the_queue_until_it_is_known() {
    let queue = Queue::default();
    let (work, started) = handed();
    let failed = queue.push(work, Placement::IN_ORDER, []);
    started.recv().unwrap().finish(Err(-5));
    let behind = queue.push(NoWork, Placement::IN_ORDER, []);
    assert_eq!(behind.status(), INHERITED);
    assert!(behind.acknowledge());
    assert!(!failed.acknowledge());
    assert_eq!(queue.push(NoWork, Placement::IN_ORDER, []).status(), COMPLETE);
    assert_eq!(queue.push(NoWork, Placement::IN_ORDER, [&failed]).status(), INHERITED);
}

#[test]
fn a_doomed_command_keeps_queue_order_but_not_its_wait_list() {
    let queue = Queue::default();
    let (work, started) = handed();
    let ((bad, canceller), (never, _unset)) = (Event::manual(), Event::manual());
    queue.push(work, Placement::IN_ORDER, []);
    let doomed = queue.push(NoWork, Placement::IN_ORDER, [&bad, &never]);
    canceller.cancel(-1);
    let later = queue.push(NoWork, Placement::IN_ORDER, []);
    assert!(!later.is_ended());
    started.recv().unwrap().finish(Ok(()));
    assert_eq!((doomed.status(), later.status()), (INHERITED, COMPLETE));
}

#[test]
fn issuing_starts_successors_in_the_domain_but_does_not_end_them() {
    let queue = Queue::default();
    let (work, started) = handed();
    let on_device = on_new_device();
    let first = queue.push(Handed(work.0.clone()), on_device, []);
    let second = queue.push(work, on_device, []);
    let elsewhere = Event::spawn(NoWork, [&first]);
    let first_completion = started.try_recv().unwrap();
    assert!(started.try_recv().is_err());

    first.issued(Fence(7));
    let second_completion = started.try_recv().unwrap();
    assert_eq!(second_completion.after(), [Fence(7)]);
    second_completion.finish(Ok(()));
    assert!(!second.is_ended() && !elsewhere.is_ended());
    first_completion.finish(Ok(()));
    assert_eq!((second.status(), elsewhere.status()), (COMPLETE, COMPLETE));
}

#[test]
fn a_command_is_running_only_once_its_issued_predecessors_have_ended() {
    let queue = Queue::default();
    let (work, started) = handed();
    let on_device = on_new_device();
    let first = queue.push(Handed(work.0.clone()), on_device, []);
    first.issued(Fence(1));
    let second = queue.push(work, on_device, []);
    let [first_completion, second_completion] = [(); 2].map(|()| started.try_recv().unwrap());
    second_completion.running();
    assert_eq!(second.status(), Status::Reached(Stage::Submitted));
    first_completion.finish(Ok(()));
    assert_eq!(second.status(), Status::Reached(Stage::Running));
}

#[test]
fn a_callback_may_take_a_lock_that_the_registering_thread_holds() {
    let (event, completion) = Event::manual();
    completion.finish(Ok(()));
    let (sender, receiver) = mpsc::channel();
    let shared = Arc::new(Mutex::new(sender));
    let (held, theirs) = (shared.lock().unwrap(), shared.clone());
    event.on(Stage::Running, move |status| theirs.lock().unwrap().send(status).unwrap());
    drop(held);
    assert_eq!(receiver.recv().unwrap(), Status::Reached(Stage::Running));
}

#[test]
fn a_relay_of_callbacks_needs_no_stack() {
    fn relay(left: u32, done: Sender<u32>) {
        let (event, completion) = Event::manual();
        event.on(Stage::Ended, move |_| match left {
            0 => done.send(left).unwrap(),
            _ => relay(left - 1, done),
        });
        completion.finish(Ok(())).run();
    }
    let (done, finished) = mpsc::channel();
    relay(100_000, done);
    assert_eq!(finished.recv(), Ok(0));
}

#[test]
fn a_panic_in_one_command_fails_it_and_spares_the_rest() {
    struct Panics;
    impl Work for Panics {
        fn start(self, _: Completion) {
            panic!("on purpose");
        }
    }
    let (gate, opener) = Event::manual();
    let (bad, good) = (Event::spawn(Panics, [&gate]), Event::spawn(NoWork, [&gate]));
    opener.finish(Ok(()));
    assert_eq!((bad.status(), good.status()), (Status::Failed(Failure::Abandoned), COMPLETE));
}

#[test]
fn random_graphs_start_each_command_after_all_that_it_follows() {
    struct Checked(Vec<Event>, Handed);
    impl Work for Checked {
        fn start(self, completion: Completion) {
            assert!(self.0.iter().all(Event::is_ended));
            self.1.start(completion);
        }
    }
    for seed in 0..20 {
        let mut random = StdRng::seed_from_u64(seed);
        let (work, started) = handed();
        let device =
            std::thread::spawn(move || started.iter().for_each(|c| drop(c.finish(Ok(())))));
        let queue = Queue::default();
        let (mut all, mut barriers) = (Vec::<Event>::new(), Vec::new());
        for _ in 0..300 {
            let (follows_earlier, holds_later) = (random.random_bool(0.1), random.random_bool(0.1));
            let listed: Vec<_> = all.iter().filter(|_| random.random_bool(0.01)).cloned().collect();
            let before = [if follows_earlier { &all } else { &barriers }.clone(), listed.clone()];
            let placement = Placement { follows_earlier, holds_later, ..Placement::default() };
            let checked = Checked(before.concat(), Handed(work.0.clone()));
            all.push(queue.push(checked, placement, &listed));
            barriers.extend(all.last().filter(|_| holds_later).cloned());
        }
        assert_eq!(queue.end().unwrap().wait(|_| ()), Ok(()));
        assert!(all.iter().all(|event| event.status() == COMPLETE), "seed {seed}");
        drop(work);
        device.join().unwrap();
    }
}
