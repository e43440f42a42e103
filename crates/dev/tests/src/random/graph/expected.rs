//! What the transfers and the callbacks of a random graph of commands must find. Expectations are
//! recorded as commands are enqueued, and checked once all have ended.

use std::sync::mpsc::{self, Receiver, Sender};

use sluice_opencl::CallbackSlot;

use crate::sys::*;
use crate::{Event, Host};

/// The expectations of one graph. Its host memory is freed only by a check that passes, since until
/// then commands may use it.
pub struct Expected {
    memory: Vec<(Host<u32>, Vec<u32>)>,
    /// The allocation of each callback, kept after its call so that a second call panics.
    callbacks: Vec<CallbackSlot>,
    verdicts: (Sender<bool>, Receiver<bool>),
}

impl Expected {
    pub fn new() -> Self {
        Self { memory: Vec::new(), callbacks: Vec::new(), verdicts: mpsc::channel() }
    }

    /// Host memory that holds `now`, and must come to hold `at_the_end`.
    pub fn memory(&mut self, now: Vec<u32>, at_the_end: Vec<u32>) -> Host<u32> {
        let host = Host::new(now);
        self.memory.push((host, at_the_end));
        host
    }

    /// Sets a callback for the end of `event`, which says whether it found what it should.
    pub fn callback(&mut self, event: &Event, judge: impl FnOnce(cl_int) -> bool + Send + 'static) {
        let verdicts = self.verdicts.0.clone();
        let callback = move |status| _ = verdicts.send(judge(status));
        self.callbacks.push(event.on(CL_COMPLETE, callback));
    }

    /// Panics unless every expectation is met. Every command must have ended.
    pub fn check(self, seed: u64) {
        let mut verdicts = self.verdicts.1.iter().take(self.callbacks.len());
        assert!(verdicts.all(|is_right| is_right), "seed {seed}, a callback");
        for slot in self.callbacks {
            // SAFETY: every callback has given its verdict.
            unsafe { slot.free() };
        }
        for (index, (host, values)) in self.memory.into_iter().enumerate() {
            assert!(host.get() == values, "seed {seed}, transfer {index}");
            // SAFETY: its one command has ended.
            unsafe { host.free() };
        }
    }
}
