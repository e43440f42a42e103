//! The traced commands that have no times yet, and the way to get those from their events.
//!
//! Invariant: a command stays here until its times are in the journal. So a thread that has looked
//! may `_exit` at once, whatever another thread's look is doing. Looks ask the driver with no lock
//! held, so an event is released only when none is in progress.

use std::collections::BTreeMap;

use opencl_sys as cl;
use sluice_record::trace::{CommandId, Record, Times};
use smallvec::SmallVec;

use crate::driver::{OwnedEvent, ask, next};
use crate::handles::Handle;
use crate::output::Output;

/// How many commands are asked about between two uses of the lock.
const BATCH: usize = 32;

/// A queue's id and a command's.
type Key = (u32, CommandId);

#[derive(Clone, Copy)]
pub struct Queue {
    pub id: u32,
    pub is_in_order: bool,
    /// Whether its driver tells of each command's end unasked.
    pub is_hooked: bool,
}

#[derive(Default)]
pub struct UnderWay {
    commands: BTreeMap<Key, (Queue, OwnedEvent)>,
    /// How many batches are lent.
    loans: usize,
    /// Events that a loan may still be using.
    retired: Retired,
}

/// Events to drop once the lock is free.
pub type Retired = SmallVec<[OwnedEvent; BATCH]>;

impl UnderWay {
    pub fn add(&mut self, queue: Queue, id: CommandId, event: OwnedEvent) {
        self.commands.insert((queue.id, id), (queue, event));
    }

    /// Gives `look` its next commands, and returns whether there are any. If so, `settle` must
    /// follow.
    pub fn lend(&mut self, look: &mut Look) -> bool {
        let commands = self.commands.range(look.next..).take(BATCH);
        look.batch.clear();
        look.batch.extend(commands.map(|(&(_, id), (queue, event))| (*queue, id, event.0)));
        self.loans += usize::from(!look.batch.is_empty());
        !look.batch.is_empty()
    }

    /// Records what `look` found, unless another look has.
    pub fn settle(&mut self, look: &mut Look, output: &mut Output) -> Retired {
        for (key, times) in look.ended.drain(..) {
            if let Some((_, event)) = self.commands.remove(&key) {
                output.append(&Record::Times(times));
                self.retired.push(event);
            }
        }
        self.loans -= 1;
        if self.loans == 0 { std::mem::take(&mut self.retired) } else { Retired::new() }
    }
}

/// One pass over the queues, oldest command first.
pub struct Look {
    /// How many commands that have not ended it passes over, in an out-of-order queue.
    patience: usize,
    /// How many it has passed over in the queue of `next`.
    passed: usize,
    next: Key,
    batch: SmallVec<[(Queue, CommandId, Handle); BATCH]>,
    ended: SmallVec<[(Key, Times); BATCH]>,
}

impl Look {
    pub fn new(patience: usize) -> Self {
        Self { patience, passed: 0, next: (0, 0), batch: SmallVec::new(), ended: SmallVec::new() }
    }

    /// Asks the driver about the commands that it was lent.
    pub fn ask_driver(&mut self) {
        for &(queue, id, event) in &self.batch {
            if queue.id < self.next.0 {
                continue;
            }
            self.passed = if queue.id == self.next.0 { self.passed } else { 0 };
            self.next = (queue.id, id + 1);
            if let Some(times) = times(id, event) {
                self.ended.push(((queue.id, id), times));
            } else if queue.is_in_order || self.passed == self.patience {
                (self.next, self.passed) = ((queue.id + 1, 0), 0);
            } else {
                self.passed += 1;
            }
        }
    }
}

/// The times of a command, if it has ended.
fn times(id: CommandId, event: Handle) -> Option<Times> {
    let status = ask(next().clGetEventInfo, event, cl::CL_EVENT_COMMAND_EXECUTION_STATUS)?;
    let stamp = |name| ask::<u64>(next().clGetEventProfilingInfo, event, name);
    let stamps = || {
        let started = stamp(cl::CL_PROFILING_COMMAND_START)?;
        // Only the first of these covers a kernel's children, and some drivers lack it.
        let complete = stamp(cl::CL_PROFILING_COMMAND_COMPLETE).filter(|&end| end >= started);
        let ended = complete.or_else(|| stamp(cl::CL_PROFILING_COMMAND_END))?;
        Some([stamp(cl::CL_PROFILING_COMMAND_QUEUED)?, started, ended])
    };
    (status <= cl::CL_COMPLETE).then(|| Times { id, status, stamps: stamps() })
}
