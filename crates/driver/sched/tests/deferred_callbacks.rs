//! Deferred callbacks: those that a device's idle thread runs in place of the *runner*, the thread
//! that usually runs callbacks in order. The process has one runner, so this is one test.
//!
//! `Callbacks` are callbacks that are due, and dropping them passes them to the runner.
//! `into_deferred` takes a lone one instead, if the runner is not awake. Later callbacks wait for a
//! deferred one, but only until a timeout.

use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use sluice_sched::{Callbacks, DeferredCallback, Event, Stage};

const LONG: Duration = Duration::from_secs(60);

fn due(callback: impl FnOnce() + Send + 'static) -> Callbacks {
    let (event, completion) = Event::manual();
    completion.finish(Ok(()));
    event.on(Stage::Ended, |_| callback())
}

fn sending(number: u32, to: &Sender<u32>) -> Callbacks {
    let to = to.clone();
    due(move || to.send(number).unwrap())
}

/// No callback can be deferred until the runner has gone back to sleep.
fn deferred(callbacks: Callbacks) -> DeferredCallback {
    while due(|| ()).into_deferred().map(DeferredCallback::run).is_none() {
        // Each try wakes the runner, so it needs time before the next.
        thread::sleep(Duration::from_millis(10));
    }
    callbacks.into_deferred().unwrap()
}

#[test]
fn a_deferred_callback_runs_once_and_cannot_hold_up_the_rest_for_good() {
    let (sender, heard) = mpsc::channel();
    let next = || heard.recv_timeout(LONG).unwrap();

    deferred(sending(1, &sender)).run();
    assert_eq!(heard.try_recv(), Ok(1));

    drop(deferred(sending(2, &sender)));
    assert_eq!(next(), 2);

    let stuck = deferred(sending(4, &sender));
    assert!(sending(3, &sender).into_deferred().is_none(), "only one can be deferred at a time");
    assert_eq!(next(), 3);
    stuck.run();
    assert_eq!(next(), 4);

    drop(sending(5, &sender));
    assert_eq!(next(), 5);
    drop(sender);
    assert_eq!(heard.recv(), Err(mpsc::RecvError));
}
