//! One thread's part in a family: finding tasks, running them, and ending children.

use std::num::NonZeroU64;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_deque::Steal;
use sluice_abi::cpu::Worker;
use sluice_abi::launch::Launch;
use sluice_device::Error;
use sluice_sched::now;

use super::calls::CALLS;
use super::child::{Child, ChildRef, Held, Kind, Plan};
use super::ledger::{Account, Change};
use super::scope::Scope;
use super::store::{Class, Slot};
use super::{Family, Kit, Seat, Stopped};
use crate::arch::{self, Exit};
use crate::pool::Role;
use crate::workspace::Workspace;

/// A wide kernel is cut into about this many pieces for each core.
const PIECES_PER_CORE: u64 = 8;
/// A kernel of at most this many work-items is not cut while thieves have other tasks to take.
const SMALL_ITEMS: u64 = 1024;
/// A kernel that enqueues runs about this many work-items at a time, and then their children.
const PARENT_ITEMS: u64 = 256;
/// After this many tasks in a row that each made another, the oldest task gets a turn. Otherwise a
/// child that enqueues itself until a sibling is done would starve that sibling.
const LONGEST_DESCENT: u32 = 1024;

/// A child that is ready, or some groups of one that has started.
pub struct Task {
    child: ChildRef,
    first: u64,
    /// `None` for a child that has not started.
    end: Option<NonZeroU64>,
}

const _: () = assert!(size_of::<Child>() + size_of::<Task>() <= 128, "a promise to users");

/// A thread that works in a family. Kernels reach it through their [`Worker`].
#[repr(C)]
pub struct Member<'a> {
    /// First, so that its address is the member's.
    worker: Worker,
    pub(super) exit: Exit,
    pub(super) family: &'a Family,
    pub(super) kit: &'a mut Kit,
    pub(super) account: Account<'a>,
    pub(super) scope: Scope,
    /// The children of the running task that wait for their parent.
    pub(super) held: Held,
    seat: &'a Seat,
    workspace: &'a mut Workspace,
    /// A child to run next. It skips the deque, so a chain is never stolen link by link.
    successor: Option<ChildRef>,
    /// The seat that it last stole from.
    victim: usize,
}

impl<'a> Member<'a> {
    pub(super) fn new(
        family: &'a Family,
        seat: &'a Seat,
        kit: &'a mut Kit,
        workspace: &'a mut Workspace,
    ) -> Self {
        Self {
            worker: Worker {
                local_memory: null_mut(),
                scratch: null_mut(),
                calls: null(),
                widest: 0,
                streams: false,
            },
            exit: Exit::default(),
            family,
            kit,
            account: Account::new(&family.ledger, &seat.tally),
            scope: Scope::default(),
            held: Held::default(),
            seat,
            workspace,
            successor: None,
            victim: 0,
        }
    }

    /// Runs tasks until there are none.
    pub(super) fn work(&mut self, role: Role) -> Result<(), Stopped> {
        if role == Role::Leader {
            self.successor = Some(self.record_root()?);
        }
        let mut descent = 0;
        while let Some(task) = self.next_task() {
            let accepted = self.account.accepted();
            self.run(task)?;
            descent = if self.account.accepted() == accepted { 0 } else { descent + 1 };
            if descent == LONGEST_DESCENT {
                descent = 0;
                self.promote_oldest();
            }
        }
        Ok(())
    }

    /// Makes a child available to any member.
    #[inline]
    pub(super) fn push(&mut self, child: ChildRef) {
        self.share(Task { child, first: 0, end: None });
    }

    /// Room for a record.
    #[inline]
    pub(super) fn take_slot(&mut self, class: Class) -> Result<Slot, Stopped> {
        self.kit.shelf.take(&self.family.store, class).ok_or_else(|| self.out_of_memory())
    }

    #[cold]
    pub(super) fn out_of_memory(&self) -> Stopped {
        let name = self.family.name();
        self.family.stop(Error::OutOfResources(format!(
            "memory ran out for the children of kernel `{name}`, so the launch was stopped"
        )))
    }

    #[inline]
    fn share(&mut self, task: Task) {
        self.kit.tasks.push(task);
        self.family.pool.recruit(1);
    }

    fn record_root(&mut self) -> Result<ChildRef, Stopped> {
        let root = &self.family.root;
        let (range, kernel) = (root.launch.range, root.kernel as u32);
        let plan = Plan { range, kernel, local_bytes: root.local_bytes, scope: None };
        let arguments: Vec<u8> = root.arguments.iter().flat_map(|w| w.to_ne_bytes()).collect();
        let class = ChildRef::class(root.arguments.len(), 0);
        let slot = self.take_slot(class)?;
        // SAFETY: the class was chosen for these arguments.
        Ok(unsafe { ChildRef::new((slot, class), (Kind::Root, false), plan, &arguments, 0) })
    }

    #[inline]
    fn next_task(&mut self) -> Option<Task> {
        if let Some(child) = self.successor.take() {
            return Some(Task { child, first: 0, end: None });
        }
        self.kit.tasks.pop().or_else(|| {
            self.enter_scope(None);
            self.kit.tasks.pop().or_else(|| self.steal())
        })
    }

    fn steal(&mut self) -> Option<Task> {
        let seats = &self.family.seats;
        loop {
            let mut is_contended = false;
            let count = seats.count();
            for index in (self.victim..count).chain(0..self.victim) {
                let Some(seat) = seats.get(index).filter(|s| !s.stealer.is_empty()) else {
                    continue;
                };
                match seat.stealer.steal_batch_and_pop(&self.kit.tasks) {
                    Steal::Success(task) => {
                        self.victim = index;
                        return Some(task);
                    }
                    Steal::Retry => is_contended = true,
                    Steal::Empty => {}
                }
            }
            if !is_contended {
                return None;
            }
        }
    }

    #[cold]
    fn promote_oldest(&mut self) {
        if let Steal::Success(oldest) = self.seat.stealer.steal() {
            if let Some(child) = self.successor.take() {
                self.push(child);
            }
            self.share(oldest);
        }
    }

    #[inline]
    fn run(&mut self, Task { child, first, end }: Task) -> Result<(), Stopped> {
        let family = self.family;
        family.check()?;
        self.enter_scope(child.scope);
        let Launch { default_queue, print_buffer, .. } = family.root.launch;
        let launch = Launch { print_buffer, ..Launch::new(child.range, default_queue) };
        let groups = launch.groups();
        if end.is_none() {
            if child.is_doomed.load(Relaxed) {
                self.cancel(child);
                return Ok(());
            }
            child.set_remaining(groups);
            if let Some(event) = self.profiled_event(child) {
                event.note_start();
            }
        }
        let mut piece = first..end.map_or(groups, NonZeroU64::get);
        if piece.end - piece.start > 1 {
            self.split(child, &launch, &mut piece);
        }
        if !piece.is_empty() {
            self.call(child, &launch, piece.clone())?;
        }

        let held = std::mem::take(&mut self.held);
        if piece == (0..groups) {
            self.end(child, held.drain());
            return Ok(());
        }
        if !held.is_empty() {
            // These are all pending at once, so this makes the peak exact.
            self.account.post();
            child.hold(held);
        }
        if child.count_off(piece.end - piece.start) {
            self.end(child, child.held());
        }
        Ok(())
    }

    /// Halves `piece` until it is small, and shares the far halves. A thief gets the largest.
    fn split(&mut self, child: ChildRef, launch: &Launch, piece: &mut Range<u64>) {
        let (groups, group_items) = (launch.groups(), launch.range.group_items());
        let cores = self.family.pool.cores() as u64;
        let is_small = groups.saturating_mul(group_items) <= SMALL_ITEMS;
        let mut grain = if cores == 1 || (is_small && !self.kit.tasks.is_empty()) {
            groups
        } else {
            groups.div_ceil(cores * PIECES_PER_CORE)
        };
        if self.family.module.kernel(child.kernel as usize).enqueues {
            grain = grain.min(PARENT_ITEMS.div_ceil(group_items));
        }
        while piece.end - piece.start > grain {
            let middle = piece.start.midpoint(piece.end);
            self.share(Task { child, first: middle, end: NonZeroU64::new(piece.end) });
            piece.end = middle;
        }
    }

    #[inline]
    fn call(&mut self, child: ChildRef, launch: &Launch, piece: Range<u64>) -> Result<(), Stopped> {
        let (family, index) = (self.family, child.kernel as usize);
        let lent =
            self.workspace.lend(family.module.kernel(index), &launch.range, child.local_bytes);
        self.worker = Worker { calls: &CALLS, ..lent.map_err(|cause| family.stop(cause))? };
        let entry = family.module.code(index).entry;
        let this = &raw mut *self;
        // SAFETY: the family's maker vouches for the root, and compiled code for each child. The
        // worker has room for a group, and calls reach the member only through this pointer.
        unsafe {
            let (worker, exit) = (this.cast(), &raw mut (*this).exit);
            let Range { start, end } = piece;
            arch::call_with_exit(child.arguments(), launch, worker, start, end, exit, entry);
        }
        family.check()
    }

    fn profiled_event(&self, child: ChildRef) -> Option<&'a super::events::Event> {
        let event = child.scope.filter(|_| child.has_event && self.family.nested.profiled)?;
        Some(self.family.events.get(event))
    }

    /// Ends a child without running it.
    #[cold]
    fn cancel(&mut self, child: ChildRef) {
        if let Some(event) = child.scope {
            self.family.events.get(event).has_failed.store(true, Relaxed);
        }
        if child.kind == Kind::Kernel {
            self.family.has_cancelled_children.store(true, Relaxed);
        }
        self.end(child, std::iter::empty());
    }

    /// Recycles a child whose own work is over, and lets go of those that waited for that.
    #[inline(always)]
    fn end(&mut self, child: ChildRef, held: impl Iterator<Item = ChildRef>) {
        if let Some(event) = self.profiled_event(child) {
            event.note_end();
        }
        let (kind, class) = (child.kind, child.class);
        if kind == Kind::Root {
            self.family.root.ended.store(now(), Relaxed);
        } else {
            self.account.refund(cost(kind, class));
        }
        self.kit.shelf.put(&self.family.store, class, child.into_slot());
        self.keep_claim();
        for ready in held.filter(|waiting| waiting.count_off(1)) {
            if let Some(displaced) = self.successor.replace(ready) {
                self.push(displaced);
            }
        }
    }
}

/// What a pending child or marker counts for.
#[inline]
pub fn cost(kind: Kind, class: Class) -> Change {
    let bytes = class.bytes() + size_of::<Task>();
    Change { children: (kind == Kind::Kernel).into(), bytes: bytes as i64 }
}
