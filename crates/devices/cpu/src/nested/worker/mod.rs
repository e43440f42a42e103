//! One thread's part in a launch that enqueues child kernels: the loop of a work-stealing
//! scheduler.
//!
//! A [`NestedWorker`] takes a [`Task`], runs it, and repeats until it can find none. The kernels
//! that it runs call back into it to enqueue children, which go on its deque once they are ready.
//! Its methods are divided by step:
//!
//! | Module | Step |
//! | --- | --- |
//! | [`steal`] | finds the next task, in its own deque or another's |
//! | [`run`] | starts a child, and calls its compiled code |
//! | [`batch`] | runs many small children at once |
//! | [`split`] | divides a large child's work-groups among threads |
//! | [`calls`] | serves `enqueue_kernel` and the event functions |
//! | [`end`] | frees a child that has run, and makes ready those that waited for it |
//! | [`scope`] | ends a child's event once all its descendants have ended |
//! | [`waits`] | serves work-items that are suspended |
//!
//! A child is described by a *record*, in a `Chunk` of memory whose size its `SizeClass` gives. A
//! `Child` owns one. The *leader* is the thread that started the launch. `Stopped` is the error
//! which says that the whole launch has failed.

mod batch;
mod calls;
mod end;
mod run;
mod scope;
mod split;
mod steal;
mod waits;

use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;

use sluice_abi::cpu::Worker;
use sluice_abi::early_exit::Exit;
use sluice_device::Error;

use self::scope::Scope;
pub use self::split::KernelProfile;
use self::steal::Thief;
use self::waits::Running;
use super::allocator::{Chunk, SizeClass};
use super::child::{Child, ChildSpec, Kind, NewChild, WaitingChildren};
use super::deque::Owner;
use super::task::{TASK_BYTES, Task};
use super::usage::{Delta, ShardWriter};
use super::{NestedLaunch, Stopped, WorkerSlot, WorkerState};
use crate::pool::Role;
use crate::workspace::Workspace;

/// After this many tasks in a row that each enqueued a child, the oldest task gets a turn.
/// Otherwise a child that enqueues itself until a sibling is done would starve that sibling.
const LONGEST_DESCENT: u32 = 1024;

// A pending child that has no arguments and waits for no event may take at most 128 bytes, and that
// must also cover a place on a free list. The build for the model checker `loom` (`models`) has
// other sizes.
#[cfg(not(models))]
const _: () =
    assert!(size_of::<super::child::Header>() + TASK_BYTES + 2 * size_of::<Chunk>() <= 128);

/// A thread that is working on a [`NestedLaunch`].
#[repr(C)]
pub struct NestedWorker<'a> {
    /// What compiled code is given a pointer to. It comes first, so that a call from that code can
    /// turn the pointer back into one to the whole worker.
    abi: Worker,
    /// How to jump out of the running kernel, if the launch fails.
    exit: Exit,
    nested: &'a NestedLaunch,
    state: &'a mut WorkerState,
    /// Counts pending children, and their memory.
    counter: ShardWriter<'a>,
    /// The innermost event that waits for the running task.
    scope: Scope,
    /// What the running kernel may ask about itself.
    running: Running,
    /// The children that the running task has enqueued to start after their parent's end.
    waiting: WaitingChildren,
    /// What other workers can see of this one: its deque and its counts.
    slot: &'a WorkerSlot,
    /// The owner's end of the deque in `slot`.
    tasks: Owner<'a, u8>,
    /// A child to run next. It bypasses the deque, so a chain of children, each of which waits for
    /// the one before, stays on one core.
    successor: Option<Child>,
    /// Whom it last stole from, and when.
    thief: Thief,
    /// Local and private memory for the work-groups that it runs.
    workspace: &'a mut Workspace,
}

impl<'a> NestedWorker<'a> {
    pub(super) fn new(
        nested: &'a NestedLaunch,
        slot: &'a WorkerSlot,
        state: &'a mut WorkerState,
        workspace: &'a mut Workspace,
    ) -> Self {
        Self {
            abi: Worker {
                local_memory: null_mut(),
                scratch: null_mut(),
                calls: null(),
                services: null(),
                device: null_mut(),
                inline_queues: [0; 2],
                inlined_children: 0,
                inlined_late_children: 0,
                widest: 0,
                streams: false,
            },
            exit: Exit::default(),
            nested,
            state,
            counter: ShardWriter::new(&nested.usage, &slot.shard),
            scope: Scope::default(),
            running: Running::default(),
            waiting: WaitingChildren::default(),
            slot,
            tasks: slot.tasks.own(),
            successor: None,
            thief: Thief::default(),
            workspace,
        }
    }

    /// Runs tasks until there are none. The leader's first is the kernel that the host launched.
    pub(super) fn work(&mut self, role: Role) -> Result<(), Stopped> {
        self.nested.busy_workers.fetch_add(1, Relaxed);
        if role == Role::Leader {
            self.successor = Some(self.record_root()?);
        }
        let mut descent = 0;
        while let Some(task) = self.next_task() {
            let accepted = self.counter.accepted();
            self.run(task)?;
            descent = if self.counter.accepted() == accepted { 0 } else { descent + 1 };
            if descent == LONGEST_DESCENT {
                descent = 0;
                self.promote_oldest();
                self.resume_yielded();
            }
        }
        debug_assert!(self.successor.is_none() && self.waiting.is_empty());
        Ok(())
    }

    /// Makes a record for the host's kernel, so that it can be run like any child.
    fn record_root(&mut self) -> Result<Child, Stopped> {
        let root = &self.nested.root;
        let (range, kernel) = (root.launch.range, root.kernel as u32);
        let spec = ChildSpec { range, kernel, local_bytes: root.local_bytes, scope: None };
        let class = self.class(root.arguments.len(), 0)?;
        let chunk = self.allocate(class)?;
        // SAFETY: the class was chosen for these arguments, and records stay within their launch.
        let root = unsafe { NewChild::new((chunk, class), Kind::Root, spec, &root.arguments, 0) };
        Ok(root.finish(None).expect("the root waits for nothing"))
    }

    /// Pushes a task on this worker's deque, and wakes a thread to steal it if a core is idle.
    #[inline(always)]
    fn push(&mut self, task: Task) {
        self.tasks.push(task.pack());
        self.nested.pool.wake_helpers(1);
    }

    /// Makes a child the next that this worker runs.
    #[inline]
    fn run_next(&mut self, child: Child) {
        self.push_successor();
        self.successor = Some(child);
    }

    /// Lets others steal the successor, since this worker has something else to do first.
    #[inline]
    fn push_successor(&mut self) {
        if let Some(child) = self.successor.take() {
            self.push(Task::Start(child));
        }
    }

    /// The size of a record with this many words of arguments, and this many events to wait for.
    #[inline]
    fn class(&self, arguments: usize, events: usize) -> Result<SizeClass, Stopped> {
        NewChild::class(arguments, events).ok_or_else(|| self.out_of_memory())
    }

    #[inline]
    fn allocate(&mut self, class: SizeClass) -> Result<Chunk, Stopped> {
        self.state.cache.take(&self.nested.allocator, class).ok_or_else(|| self.out_of_memory())
    }

    #[cold]
    fn out_of_memory(&self) -> Stopped {
        let name = self.nested.name();
        self.nested.stop(Error::OutOfResources(format!(
            "memory ran out for the children of kernel `{name}`, so the launch was stopped"
        )))
    }
}

/// What a pending child or marker counts for against the launch's cap on memory.
#[inline]
fn cost(kind: Kind, class: SizeClass) -> Delta {
    let bytes = class.bytes() + TASK_BYTES;
    Delta { children: kind.is_kernel().into(), bytes: bytes as i64 }
}
