//! A fault stops the GPU for the rest of the process, so this test has a program to itself.
//!
//! It runs over an imitation of NVIDIA's driver. There a kernel runs until its integer, its *gate*,
//! is not 0, and a negative one makes it fault with that error.
//!
//! `load` gives a module with one such kernel, `kernel` makes a launch of it, and a `TestQueue` is
//! an in-order queue that collects error messages. The kernel is named `gated`. Error 700 is
//! `CUDA_ERROR_ILLEGAL_ADDRESS`, and -5 is `CL_OUT_OF_RESOURCES`.

mod stand_in;

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use sluice_sched::{Failure, Status};
use stand_in::*;

#[test]
fn a_fault_fails_all_pending_work_with_one_message() {
    static GATE: AtomicI32 = AtomicI32::new(0);
    let (module, queue) = (load(), TestQueue::default());
    let events: Vec<_> = (0..1000).map(|_| queue.push(kernel(&module, &GATE), &[])).collect();
    GATE.store(-700, SeqCst);
    assert!(queue.finish().is_err());
    assert_eq!(events[0].status(), Status::Failed(Failure::Code(-5)));
    assert!(events.iter().all(|event| matches!(event.status(), Status::Failed(_))));
    let messages = queue.messages.0.lock().unwrap();
    assert_eq!(messages.len(), 1, "{messages:?}");
    assert!(messages[0].contains("kernel `gated`: an illegal memory access"), "{messages:?}");
}
