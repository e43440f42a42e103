//! The traced commands that have no profiling times yet, and the polling of their events for those.
//!
//! A *scan* goes through the commands in batches. It takes a batch under the tracer's lock, asks
//! the driver with no lock held, and takes the lock again to record the times in the trace's
//! journal file. Scans may run at once, so an event is released only when no batch is open.
//!
//! Invariant: a command stays here until its times are in the journal. So a thread that has scanned
//! may `_exit` at once, whatever another thread's scan is doing.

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

/// What the tracer knows of a command queue.
#[derive(Clone, Copy)]
pub struct Queue {
    pub id: u32,
    pub is_in_order: bool,
    /// Whether its driver reports each command's end by itself, so that no event need be polled.
    pub is_hooked: bool,
}

#[derive(Default)]
pub struct InFlight {
    commands: BTreeMap<Key, (Queue, OwnedEvent)>,
    /// How many batches have begun and not ended.
    open_batches: usize,
    /// The events of commands that are recorded, but which an open batch may still be using.
    retired: Retired,
}

/// Events to drop once the lock is free.
pub type Retired = SmallVec<[OwnedEvent; BATCH]>;

impl InFlight {
    pub fn add(&mut self, queue: Queue, id: CommandId, event: OwnedEvent) {
        self.commands.insert((queue.id, id), (queue, event));
    }

    /// Gives `scan` its next commands, and returns whether there are any. If there are,
    /// [`end_batch`](Self::end_batch) must follow.
    pub fn begin_batch(&mut self, scan: &mut Scan) -> bool {
        let commands = self.commands.range(scan.next..).take(BATCH);
        scan.batch.clear();
        scan.batch.extend(commands.map(|(&(_, id), (queue, event))| (*queue, id, event.handle())));
        self.open_batches += usize::from(!scan.batch.is_empty());
        !scan.batch.is_empty()
    }

    /// Records what `scan` found, unless another scan has. Returns the events that may be released.
    pub fn end_batch(&mut self, scan: &mut Scan, output: &mut Output) -> Retired {
        for (key, times) in scan.ended.drain(..) {
            if let Some((_, event)) = self.commands.remove(&key) {
                output.append(&Record::Times(times));
                self.retired.push(event);
            }
        }
        self.open_batches -= 1;
        if self.open_batches == 0 { std::mem::take(&mut self.retired) } else { Retired::new() }
    }
}

/// One pass over the queues, oldest command first.
pub struct Scan {
    /// How many unfinished commands of an out-of-order queue it skips, before it leaves that queue.
    most_skipped: usize,
    /// How many it has skipped in the queue of `next`.
    skipped: usize,
    /// Where the next batch starts.
    next: Key,
    batch: SmallVec<[(Queue, CommandId, Handle); BATCH]>,
    ended: SmallVec<[(Key, Times); BATCH]>,
}

impl Scan {
    pub fn new(most_skipped: usize) -> Self {
        Self {
            most_skipped,
            skipped: 0,
            next: (0, 0),
            batch: SmallVec::new(),
            ended: SmallVec::new(),
        }
    }

    /// Asks the driver about the commands of the current batch.
    ///
    /// # Safety
    /// The batch must have begun and not ended, so that its events are alive.
    pub unsafe fn ask_driver(&mut self) {
        for &(queue, id, event) in &self.batch {
            // The scan has already left this queue.
            if queue.id < self.next.0 {
                continue;
            }
            self.skipped = if queue.id == self.next.0 { self.skipped } else { 0 };
            self.next = (queue.id, id + 1);
            // SAFETY: the caller vouches for it.
            if let Some(times) = unsafe { times(id, event) } {
                self.ended.push(((queue.id, id), times));
            } else if queue.is_in_order || self.skipped == self.most_skipped {
                (self.next, self.skipped) = ((queue.id + 1, 0), 0);
            } else {
                self.skipped += 1;
            }
        }
    }
}

/// The times of a command, if it has ended. `next()` is the table of the driver's functions.
///
/// # Safety
/// `event` must be valid.
unsafe fn times(id: CommandId, event: Handle) -> Option<Times> {
    // SAFETY: the caller vouches for it.
    let status =
        unsafe { ask(next().clGetEventInfo, event, cl::CL_EVENT_COMMAND_EXECUTION_STATUS) }?;
    // SAFETY: the caller vouches for it.
    let stamp = |name| unsafe { ask::<u64>(next().clGetEventProfilingInfo, event, name) };
    let stamps = || {
        let started = stamp(cl::CL_PROFILING_COMMAND_START)?;
        // `COMPLETE` covers a kernel's children and `END` does not, but some drivers lack it.
        let complete = stamp(cl::CL_PROFILING_COMMAND_COMPLETE).filter(|&end| end >= started);
        let ended = complete.or_else(|| stamp(cl::CL_PROFILING_COMMAND_END))?;
        Some([stamp(cl::CL_PROFILING_COMMAND_QUEUED)?, started, ended])
    };
    if status > cl::CL_COMPLETE {
        return None;
    }
    Some(Times { id, status, stamps: stamps() })
}
