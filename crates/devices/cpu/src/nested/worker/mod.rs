//! One thread's part in a launch: running tasks, and ending children.
//!
//! Small children run in a [`batch`], and [`wide`] ones in pieces.

mod batch;
mod calls;
mod scope;
mod split;
mod steal;

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;

use sluice_abi::cpu::{Entry, Worker};
use sluice_abi::launch::Launch;
use sluice_device::Error;
use sluice_sched::now;

use self::calls::CALLS;
use self::scope::Scope;
pub use self::split::KernelProfile;
use self::steal::Thief;
use super::allocator::{Chunk, SizeClass};
use super::child::{ChildRef, ChildSpec, Held, Kind};
use super::deque::Owner;
use super::task::{PieceRef, TASK_BYTES, Task};
use super::usage::{Delta, ShardWriter};
use super::{NestedLaunch, Stopped, WorkerSlot, WorkerState};
use crate::arch::{self, Exit};
use crate::pool::Role;
use crate::workspace::Workspace;

/// After this many tasks in a row that each made another, the oldest task gets a turn. Otherwise a
/// child that enqueues itself until a sibling is done would starve that sibling.
const LONGEST_DESCENT: u32 = 1024;
/// How many children that waited for their parent are made ready at once.
const MOST_RELEASED: usize = 512;

// Users are promised 128 bytes, which must also cover a place on a free list.
#[cfg(not(models))]
const _: () =
    assert!(size_of::<super::child::Child>() + TASK_BYTES + 2 * size_of::<Chunk>() <= 128);

/// A thread that works in a launch. Kernels reach it through their [`Worker`].
#[repr(C)]
pub struct NestedWorker<'a> {
    /// First, so that its address is the worker's.
    abi: Worker,
    exit: Exit,
    nested: &'a NestedLaunch,
    state: &'a mut WorkerState,
    counter: ShardWriter<'a>,
    scope: Scope,
    /// The children of the running task that wait for their parent.
    held: Held,
    slot: &'a WorkerSlot,
    tasks: Owner<'a, u8>,
    /// A child to run next. It skips the deque, so a chain is never stolen link by link.
    successor: Option<ChildRef>,
    thief: Thief,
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
                widest: 0,
                streams: false,
            },
            exit: Exit::default(),
            nested,
            state,
            counter: ShardWriter::new(&nested.usage, &slot.shard),
            scope: Scope::default(),
            held: Held::default(),
            slot,
            tasks: slot.tasks.own(),
            successor: None,
            thief: Thief::default(),
            workspace,
        }
    }

    /// Runs tasks until there are none.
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
            }
        }
        Ok(())
    }

    /// Makes a task available to any worker.
    #[inline(always)]
    fn push(&mut self, task: Task) {
        self.tasks.push(task.pack());
        self.nested.pool.wake_helpers(1);
    }

    /// Makes a child the next that this worker runs.
    #[inline]
    fn run_next(&mut self, child: ChildRef) {
        self.push_successor();
        self.successor = Some(child);
    }

    /// Lets others have the successor, since this worker has something else to do first.
    #[inline]
    fn push_successor(&mut self) {
        if let Some(child) = self.successor.take() {
            self.push(Task::Start(child));
        }
    }

    /// The size of a record with this many words of arguments and this many edges.
    #[inline]
    fn class(&self, arguments: usize, edges: usize) -> Result<SizeClass, Stopped> {
        ChildRef::class(arguments, edges).ok_or_else(|| self.out_of_memory())
    }

    /// Room for a record.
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

    fn record_root(&mut self) -> Result<ChildRef, Stopped> {
        let root = &self.nested.root;
        let (range, kernel) = (root.launch.range, root.kernel as u32);
        let spec = ChildSpec { range, kernel, local_bytes: root.local_bytes, scope: None };
        let class = self.class(root.arguments.len(), 0)?;
        let chunk = self.allocate(class)?;
        // SAFETY: the class was chosen for these arguments.
        Ok(unsafe { ChildRef::new((chunk, class), Kind::Root, spec, &root.arguments, 0) })
    }

    #[inline]
    fn run(&mut self, task: Task) -> Result<(), Stopped> {
        self.nested.check()?;
        match task {
            Task::Start(child) if !self.state.batch.is_empty() => self.run_batch(child),
            Task::Start(child) => self.start(child),
            Task::Release(first) => {
                self.release(first);
                Ok(())
            }
            Task::Piece(piece) => {
                let (child, groups, chunk) = piece.take();
                self.state.cache.put(&self.nested.allocator, PieceRef::CLASS, chunk);
                self.prepare_to_run(child);
                self.run_piece(child, &self.nested.launch_context(child.range), groups)
            }
        }
    }

    /// Enters the scope of a child that is about to run.
    #[inline(always)]
    fn prepare_to_run(&mut self, child: ChildRef) {
        self.enter_scope(child.scope);
        self.push_successor();
    }

    #[inline]
    fn start(&mut self, child: ChildRef) -> Result<(), Stopped> {
        self.prepare_to_run(child);
        if child.has_failed_dependency.load(Relaxed) {
            self.cancel(child);
            return Ok(());
        }
        if let Some(event) = self.profiled_event(child) {
            event.note_start();
        }
        let launch = self.nested.launch_context(child.range);
        match launch.groups() {
            0 => {}
            1 => self.call(child, &launch, 0..1)?,
            groups => {
                child.start_groups(groups);
                return self.run_piece(child, &launch, 0..groups);
            }
        }
        let held = std::mem::take(&mut self.held);
        self.end(child, held.first());
        Ok(())
    }

    fn run_piece(
        &mut self,
        child: ChildRef,
        launch: &Launch,
        groups: Range<u64>,
    ) -> Result<(), Stopped> {
        let ran = self.run_groups(child, launch, groups)?;
        let held = std::mem::take(&mut self.held);
        if !held.is_empty() && ran < launch.groups() {
            // These are all pending at once, so this makes the peak exact.
            self.counter.flush();
        }
        child.hold(held);
        if child.count_off(ran) {
            self.end(child, child.held());
        }
        Ok(())
    }

    /// Runs some groups of `child`.
    #[inline]
    fn call(
        &mut self,
        child: ChildRef,
        launch: &Launch,
        groups: Range<u64>,
    ) -> Result<(), Stopped> {
        self.provide_memory(child, launch)?;
        let entry = self.nested.module.code(child.kernel as usize).entry;
        // SAFETY: the launch's maker vouches for the root, and compiled code for each child.
        unsafe { self.enter(entry, child.arguments(), launch, groups) }
    }

    /// Gives its worker room for a group of the kernel of `child`.
    #[inline(always)]
    fn provide_memory(&mut self, child: ChildRef, launch: &Launch) -> Result<(), Stopped> {
        let kernel = self.nested.module.kernel(child.kernel as usize);
        let lent = self.workspace.lend(kernel, &launch.range, child.local_bytes);
        self.abi = Worker { calls: &CALLS, ..lent.map_err(|cause| self.nested.stop(cause))? };
        Ok(())
    }

    /// Calls compiled code.
    ///
    /// # Safety
    /// The worker must be equipped for `entry`, and `arguments` and `launch` must suit that.
    #[inline(always)]
    unsafe fn enter(
        &mut self,
        entry: Entry,
        arguments: *const u8,
        launch: &Launch,
        groups: Range<u64>,
    ) -> Result<(), Stopped> {
        let nested = self.nested;
        let this = &raw mut *self;
        // SAFETY: the caller vouches for the call. The kernel reaches the worker only through this
        // pointer.
        unsafe {
            let (worker, exit) = (this.cast(), &raw mut (*this).exit);
            arch::call_with_exit(arguments, launch, worker, groups.start, groups.end, exit, entry);
        }
        nested.check()
    }

    fn profiled_event(&self, child: ChildRef) -> Option<&'a super::events::Event> {
        let event =
            child.scope.filter(|_| self.nested.config.profiled && child.kind.has_event())?;
        Some(self.nested.events.get(event))
    }

    /// Ends a child without running it.
    #[cold]
    fn cancel(&mut self, child: ChildRef) {
        if let Some(event) = child.scope {
            self.nested.events.get(event).has_failed.store(true, Relaxed);
        }
        if child.kind.is_kernel() {
            self.nested.has_cancelled_children.store(true, Relaxed);
        }
        self.end(child, None);
    }

    /// Recycles a child whose own work is over, and lets go of those that waited for that.
    #[inline(always)]
    fn end(&mut self, child: ChildRef, held: Option<ChildRef>) {
        if let Some(event) = self.profiled_event(child) {
            event.note_end();
        }
        let (kind, class) = (child.kind, child.class);
        if kind == Kind::Root {
            self.nested.root.ended.store(now(), Relaxed);
        } else {
            self.counter.subtract(cost(kind, class));
        }
        self.state.cache.put(&self.nested.allocator, class, child.into_chunk());
        self.count_ended_child();
        if let Some(first) = held {
            self.release(first);
        }
        if kind.has_event() {
            // Its event may be over now, and what waits for that is best run here and next.
            self.enter_scope(None);
        }
    }

    /// Tells a list of children that their parent has ended. Most of a long list is left for later,
    /// so it takes no room in a deque, and each record is still in the cache when its child runs.
    #[inline]
    fn release(&mut self, first: ChildRef) {
        if let Some(rest) = first.and_following().nth(MOST_RELEASED) {
            self.push(Task::Release(rest));
        }
        for ready in first.and_following().take(MOST_RELEASED).filter(|it| it.count_off(1)) {
            self.run_next(ready);
        }
    }
}

/// What a pending child or marker counts for.
#[inline]
fn cost(kind: Kind, class: SizeClass) -> Delta {
    let bytes = class.bytes() + TASK_BYTES;
    Delta { children: kind.is_kernel().into(), bytes: bytes as i64 }
}
