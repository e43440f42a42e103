//! Tests a panic on the progress thread, which polls the GPU for finished commands. Sluice then
//! gives up the GPU for the rest of the process, so this is a program of its own.
//!
//! It runs over an imitation of NVIDIA's driver, where a kernel runs until its integer is not 0.
//!
//! `load` gives a module with one such kernel, `kernel` makes a launch of it, and a `TestQueue` is
//! an in-order queue that collects error messages. A *job* is a command as a device is given it,
//! and whichever thread ends it drops its `uses`. A job that is dropped without being ended fails
//! as `Abandoned`, and -5 is `CL_OUT_OF_RESOURCES`.

mod stand_in;

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use sluice_device::Job;
use sluice_sched::{Event, Failure, Stage, Status};
use stand_in::*;

struct Panics;

impl Drop for Panics {
    fn drop(&mut self) {
        panic!("on purpose");
    }
}

/// Waits through a callback, since an ordinary wait would poll in the progress thread's place.
fn end_of(event: &Event) -> Status {
    let (sender, ended) = mpsc::channel();
    event.on(Stage::Ended, move |status| sender.send(status).unwrap());
    ended.recv_timeout(Duration::from_secs(60)).unwrap()
}

#[test]
fn it_fails_every_job_and_strands_none() {
    static FIRST: AtomicI32 = AtomicI32::new(0);
    static SECOND: AtomicI32 = AtomicI32::new(0);
    let (module, queue, (culprit, completion)) = (load(), TestQueue::default(), Event::manual());
    let (command, reporter) = (kernel(&module, &FIRST), queue.messages.clone());
    let uses = [Arc::new(Panics) as _].into_iter().collect();
    // SAFETY: the kernel uses only a static.
    unsafe { GPU.submit(Job { command, uses, reporter, completion }) };
    let bystander = queue.push(kernel(&module, &SECOND), &[]);
    FIRST.store(1, SeqCst);

    assert_eq!(end_of(&culprit), Status::Failed(Failure::Abandoned));
    assert_eq!(end_of(&bystander), Status::Failed(Failure::Code(-5)));
    let message = queue.messages.0.lock().unwrap().concat();
    assert!(message.contains("internal error in Sluice: on purpose"), "{message}");
    SECOND.store(1, SeqCst);
}
