//! The end of the process, so this test has a program to itself. A failed assertion aborts it.

mod stand_in;

use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;
use std::time::Duration;

use sluice_sched::Event;
use stand_in::*;

static PENDING: OnceLock<(Lane, Event)> = OnceLock::new();

extern "C" fn after_the_driver_has_gone() {
    let (lane, event) = PENDING.get().unwrap();
    std::thread::sleep(Duration::from_millis(50));
    assert!(!event.is_ended());
    assert!(lane.finish().is_err());
    assert!(lane.messages.0.lock().unwrap().is_empty());
}

#[test]
fn pending_work_fails_only_when_an_exit_handler_waits_for_it() {
    static NEVER: AtomicI32 = AtomicI32::new(0);
    // SAFETY: the handler uses only statics.
    assert_eq!(unsafe { libc::atexit(after_the_driver_has_gone) }, 0);
    let (module, lane) = (load(), Lane::default());
    let event = lane.push(kernel(&module, &NEVER), &[]);
    PENDING.get_or_init(|| (lane, event));
}
