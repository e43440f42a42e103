//! Tests what becomes of pending GPU work at the end of the process, so it has a program to itself.
//! A failed assertion aborts it.
//!
//! It runs over an imitation of NVIDIA's driver, where a kernel runs until its integer is not 0.
//!
//! `load` gives a module with one such kernel, `kernel` makes a launch of it, and a `TestQueue` is
//! an in-order queue that collects error messages.

mod stand_in;

use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;
use std::time::Duration;

use sluice_sched::Event;
use stand_in::*;

static PENDING: OnceLock<(TestQueue, Event)> = OnceLock::new();

/// An exit handler. It is registered before Sluice's own, and so runs after that has stopped all
/// calls to NVIDIA's driver.
extern "C" fn after_the_driver_has_gone() {
    let (queue, event) = PENDING.get().unwrap();
    // The thread that polls the GPU must stay silent now, so it gives no sign to wait for. This is
    // time for it to fail the event, if it wrongly would.
    std::thread::sleep(Duration::from_millis(50));
    assert!(!event.is_ended());
    assert!(queue.finish().is_err());
    assert!(queue.messages.0.lock().unwrap().is_empty());
}

#[test]
fn pending_work_fails_only_when_an_exit_handler_waits_for_it() {
    static NEVER: AtomicI32 = AtomicI32::new(0);
    // SAFETY: the handler uses only statics.
    assert_eq!(unsafe { libc::atexit(after_the_driver_has_gone) }, 0);
    let (module, queue) = (load(), TestQueue::default());
    let event = queue.push(kernel(&module, &NEVER), &[]);
    PENDING.get_or_init(|| (queue, event));
}
