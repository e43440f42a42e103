//! Tests a panic on the progress thread, which polls the GPU for finished commands. It costs the
//! process its GPU, so this is a program of its own.
//!
//! It runs over an imitation of NVIDIA's driver, where a kernel runs until its integer is not 0.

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
