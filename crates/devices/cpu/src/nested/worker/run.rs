//! Runs one task of the scheduler for child kernels, by calling a kernel's compiled code.
//!
//! A child of one work-group is a single call. One of several groups runs in *pieces*, ranges of
//! groups that other threads may steal, and is ended by whichever thread finishes the last.
//!
//! A `Child` owns the memory that describes a child, and a `BoxedPiece` is a piece that was moved
//! to the heap to fit in a deque. `self.waiting` collects the children that the running kernel
//! enqueues to start after its own end. `self.abi` is what compiled code sees of this thread, and
//! `CALLS` are the functions that it calls for `enqueue_kernel` and events. `Stopped` is the error
//! which says that the whole launch has failed.

use std::ops::Range;

use sluice_abi::cpu::{Entry, Worker};
use sluice_abi::early_exit;
use sluice_abi::launch::Launch;

use super::NestedWorker;
use super::calls::{CALLS, SERVICES};
use super::waits::Running;
use crate::nested::Stopped;
use crate::nested::child::{Child, ChildRef, Kind, Piece};
use crate::nested::task::{BoxedPiece, Task};

impl NestedWorker<'_> {
    #[inline]
    pub(super) fn run(&mut self, task: Task) -> Result<(), Stopped> {
        self.nested.check()?;
        match task {
            // Small children of the same kernel may have been popped with this one, to run
            // together.
            Task::Start(child) if !self.state.batch.is_empty() => self.run_batch(child),
            Task::Start(child) => self.start(child),
            // The parent that these children waited for has ended.
            Task::Release(list) => {
                self.release(list);
                Ok(())
            }
            Task::Piece(boxed) => {
                let (piece, chunk) = boxed.take();
                // SAFETY: the chunk of a boxed piece is of that class, and from this allocator.
                unsafe { self.state.cache.put(&self.nested.allocator, BoxedPiece::CLASS, chunk) };
                self.prepare_to_run(piece.child());
                let launch = self.nested.launch_context(piece.child().range);
                self.run_piece(piece, &launch)
            }
        }
    }

    /// Enters the *scope* of `child`: the innermost event that waits for it, and so for any
    /// children that it enqueues. Any other child that was to run next is left for other threads to
    /// steal.
    #[inline(always)]
    pub(super) fn prepare_to_run(&mut self, child: ChildRef) {
        self.enter_scope(child.scope);
        self.push_successor();
    }

    #[inline]
    fn start(&mut self, mut child: Child) -> Result<(), Stopped> {
        if child.get().kind == Kind::Yielding {
            self.put_off(child);
            return Ok(());
        }
        self.prepare_to_run(child.get());
        if child.get().is_cancelled() {
            self.cancel(child);
            return Ok(());
        }
        if let Some(event) = self.profiled_event(child.get()) {
            event.note_start();
        }
        let launch = self.nested.launch_context(child.get().range);
        if launch.groups() > 0 && self.nested.module.kernel(child.get().kernel as usize).is_gated {
            self.enter_gate(&mut child)?;
        }
        match launch.groups() {
            0 => {}
            1 => self.call(child.get(), &launch, 0..1)?,
            groups => return self.run_piece(Piece::whole(child, groups), &launch),
        }
        let waiting = std::mem::take(&mut self.waiting);
        self.end(child, waiting.into_list());
        Ok(())
    }

    /// Runs as much of `piece` as this worker keeps, and ends its child if no other part is left.
    fn run_piece(&mut self, mut piece: Piece, launch: &Launch) -> Result<(), Stopped> {
        self.split_and_run(&mut piece, launch)?;
        let waiting = std::mem::take(&mut self.waiting);
        if !waiting.is_empty() && piece.group_count() < launch.groups() {
            // The waiting children of every piece are pending at once, so adding them to the shared
            // count makes its peak exact.
            self.counter.flush();
        }
        if let Some((child, all_waiting)) = piece.finish(waiting) {
            self.end(child, all_waiting);
        }
        Ok(())
    }

    /// Runs some groups of `child`, whose context is `launch`.
    #[inline]
    pub(super) fn call(
        &mut self,
        child: ChildRef,
        launch: &Launch,
        groups: Range<u64>,
    ) -> Result<(), Stopped> {
        debug_assert!(groups.end <= launch.groups());
        self.provide_memory(child, launch)?;
        let entry = self.nested.module.code(child.kernel as usize).entry;
        // SAFETY: `NestedLaunch::new`'s caller vouches for the arguments of the host's kernel, and
        // compiled code for those of each child.
        unsafe { self.enter(entry, child.arguments(), launch, groups) }
    }

    /// Points `self.abi` at enough local and private memory for one group of `child`.
    #[inline(always)]
    pub(super) fn provide_memory(
        &mut self,
        child: ChildRef,
        launch: &Launch,
    ) -> Result<(), Stopped> {
        let kernel = self.nested.module.kernel(child.kernel as usize);
        let lent = self.workspace.lend(kernel, &launch.range, child.local_bytes);
        self.abi = Worker {
            calls: &CALLS,
            services: &SERVICES,
            inline_queues: self.nested.inline_queues,
            ..lent.map_err(|cause| self.nested.stop(cause))?
        };
        if kernel.suspends {
            self.running = Running::of(child);
            self.scope.is_gate = kernel.is_gated;
        }
        Ok(())
    }

    /// Calls compiled code, which is cut short if the launch fails meanwhile.
    ///
    /// # Safety
    /// [`provide_memory`](Self::provide_memory) must have been called for the kernel of `entry`,
    /// and `arguments` and `launch` must suit that.
    #[inline(always)]
    pub(super) unsafe fn enter(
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
            (*this).abi.device = worker;
            early_exit::call_with_exit(
                arguments,
                launch,
                worker,
                groups.start,
                groups.end,
                exit,
                entry,
            );
        }
        let late = std::mem::take(&mut self.abi.inlined_late_children);
        self.counter.correct_total((std::mem::take(&mut self.abi.inlined_children) + late) as i64);
        if late > 0 {
            nested.usage.count_inlined_late(late);
        }
        nested.check()
    }
}
