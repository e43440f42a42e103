//! Takes small child kernels of one block (the OpenCL C closure that `enqueue_kernel` takes) from a
//! worker thread's deque together, and runs them as a *batch*.
//!
//! A batch takes the deque's lock once. If its block is only ever enqueued as one work-item, it is
//! also one call of compiled code, the block's *batch entry*, in which the compiler has put a child
//! in each SIMD lane if that pays.
//!
//! Children in a batch cannot be stolen, and any of them may be slow. So, as in guided
//! self-scheduling, a batch is only a small share of the deque, and batches shrink as that runs
//! out.
//!
//! A `Child` owns a child's *record*, the memory that holds its range and arguments. Its *scope* is
//! the innermost event that waits for it: its own, or an ancestor's. `nested` is the state that all
//! threads of the host's launch share. `Stopped` is the error which says that the whole launch has
//! failed.

use sluice_abi::cpu::Entry;
use sluice_abi::launch::Range;

use super::NestedWorker;
use crate::nested::child::{Child, ChildRef};
use crate::nested::task::Task;
use crate::nested::{NestedLaunch, Stopped};

/// The most children in a batch.
const MOST_CHILDREN: usize = 64;
/// A child of more work-items gains nothing from a batch.
const MOST_ITEMS: u64 = 256;
/// Fewer children than this would run one by one even in a block that has vector code.
const FEWEST_LANES: usize = 4;

impl NestedWorker<'_> {
    /// Pops the newest task of this worker's deque. If that is a small child, the small children of
    /// the same block that lie next to it are popped too, into `self.state.batch`.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<Task> {
        let (nested, batch) = (self.nested, &mut self.state.batch);
        let mut limit = None;
        let newest = self.tasks.pop(|newest, candidate, pending| {
            // SAFETY: both tasks are in the deque, whose lock is held.
            let children = unsafe { (Task::peek(newest), Task::peek(candidate)) };
            let (Some(newest), Some(other)) = children else { return false };
            let limit = *limit.get_or_insert_with(|| batch_limit(nested, newest, pending));
            let joins = batch.len() + 1 < limit && other.kernel == newest.kernel && is_small(other);
            if joins {
                // SAFETY: the task starts a child, and accepting it takes it from the deque.
                batch.push(unsafe { Child::from_raw(candidate) });
            }
            joins
        });
        // SAFETY: the task has just been taken from the deque.
        newest.map(|task| unsafe { Task::unpack(task) })
    }

    /// Runs the children in `self.state.batch`, oldest first, and then `newest`, and ends them all.
    pub(super) fn run_batch(&mut self, newest: Child) -> Result<(), Stopped> {
        self.prepare_to_run(newest.get());
        let kernel = newest.get().kernel as usize;
        let mut batch = std::mem::take(&mut self.state.batch);
        batch.reverse();
        batch.push(newest);
        if let Some(entry) = self.nested.module.code(kernel).batch {
            self.call_together(entry, &batch)?;
        } else {
            for child in batch.iter().map(Child::get) {
                let launch = self.nested.launch_context(child.range);
                self.call(child, &launch, 0..launch.groups())?;
            }
        }
        for child in batch.drain(..) {
            self.enter_scope(child.get().scope);
            self.end(child, None);
        }
        self.state.batch = batch;
        Ok(())
    }

    /// Calls the batch entry of the block of `children`, with one work-item for each.
    fn call_together(&mut self, entry: Entry, children: &[Child]) -> Result<(), Stopped> {
        let count = children.len() as u32;
        let (global_size, local_size) = ([count.into(), 1, 1], [count, 1, 1]);
        let range = Range { global_offset: [0; 3], global_size, local_size, work_dim: 1 };
        let launch = self.nested.launch_context(range);
        let first = children[0].get();
        self.provide_memory(first, &launch)?;
        // Compiled code runs no vector version that is wider than `widest`.
        self.abi.widest = self.nested.module.kernel(first.kernel as usize).cpu.batch_width;
        // SAFETY: such an entry takes the addresses of as many records as it has work-items.
        unsafe { self.enter(entry, children.as_ptr().cast(), &launch, 0..1) }
    }
}

/// Whether it is a kernel that will run, and has from 1 to [`MOST_ITEMS`] work-items.
#[inline]
fn is_small(child: ChildRef) -> bool {
    child.kind.is_kernel()
        && child.range.global_size.iter().product::<u64>().wrapping_sub(1) < MOST_ITEMS
        && !child.is_cancelled()
}

/// How many children like `child` to take from a deque of `pending` tasks.
#[inline]
fn batch_limit(nested: &NestedLaunch, child: ChildRef, pending: usize) -> usize {
    let (kernel, cores) = (nested.module.kernel(child.kernel as usize), nested.module.cores());
    // Several parents at once would spoil the depth-first order, and profiling needs a time for
    // each child.
    if kernel.enqueues || nested.config.profiled || !is_small(child) {
        return 1;
    }
    let share = (pending / (2 * cores)).max(1);
    // A vector of children takes little longer than one does.
    let fills_lanes = pending >= cores.max(FEWEST_LANES);
    let lanes = if fills_lanes { kernel.cpu.batch_width.max(1) } else { 1 };
    share.next_multiple_of(lanes as usize).min(MOST_CHILDREN)
}
