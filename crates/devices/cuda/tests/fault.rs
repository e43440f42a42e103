//! A fault stops the GPU for the rest of the process, so this test has a program to itself.

mod stand_in;

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use sluice_sched::{Failure, Status};
use stand_in::*;

#[test]
fn a_fault_fails_all_pending_work_with_one_message() {
    static GATE: AtomicI32 = AtomicI32::new(0);
    let (module, lane) = (load(), Lane::default());
    let events: Vec<_> = (0..1000).map(|_| lane.push(kernel(&module, &GATE), &[])).collect();
    GATE.store(-700, SeqCst);
    assert!(lane.finish().is_err());
    assert_eq!(events[0].status(), Status::Failed(Failure::Code(-5)));
    assert!(events.iter().all(|event| matches!(event.status(), Status::Failed(_))));
    let messages = lane.messages.0.lock().unwrap();
    assert_eq!(messages.len(), 1, "{messages:?}");
    assert!(messages[0].contains("kernel `gated`: an illegal memory access"), "{messages:?}");
}
