//! One thread's part in a family: running tasks, and ending children.
//!
//! Small children run in a [`batch`], and [`wide`] ones in pieces.

mod batch;
mod calls;
mod scope;
mod search;
mod wide;

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;

use sluice_abi::cpu::{Entry, Worker};
use sluice_abi::launch::Launch;
use sluice_device::Error;
use sluice_sched::now;

use self::calls::CALLS;
use self::scope::Scope;
use self::search::Thief;
pub use self::wide::Habit;
use super::child::{ChildRef, Held, Kind, Plan};
use super::deque::Owner;
use super::ledger::{Account, Change};
use super::store::{Class, Slot};
use super::task::{PieceRef, TASK_BYTES, Task};
use super::{Family, Kit, Seat, Stopped};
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
const _: () = assert!(size_of::<super::child::Child>() + TASK_BYTES + 2 * size_of::<Slot>() <= 128);

/// A thread that works in a family. Kernels reach it through their [`Worker`].
#[repr(C)]
pub struct Member<'a> {
    /// First, so that its address is the member's.
    worker: Worker,
    exit: Exit,
    family: &'a Family,
    kit: &'a mut Kit,
    account: Account<'a>,
    scope: Scope,
    /// The children of the running task that wait for their parent.
    held: Held,
    seat: &'a Seat,
    tasks: Owner<'a, u8>,
    /// A child to run next. It skips the deque, so a chain is never stolen link by link.
    successor: Option<ChildRef>,
    thief: Thief,
    workspace: &'a mut Workspace,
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
            tasks: seat.tasks.own(),
            successor: None,
            thief: Thief::default(),
            workspace,
        }
    }

    /// Runs tasks until there are none.
    pub(super) fn work(&mut self, role: Role) -> Result<(), Stopped> {
        self.family.busy.fetch_add(1, Relaxed);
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

    /// Makes a task available to any member.
    #[inline(always)]
    fn share(&mut self, task: Task) {
        self.tasks.push(task.pack());
        self.family.pool.wake_helpers(1);
    }

    /// Makes a child the next that this member runs.
    #[inline]
    fn succeed(&mut self, child: ChildRef) {
        self.share_successor();
        self.successor = Some(child);
    }

    /// Lets others have the successor, since this member has something else to do first.
    #[inline]
    fn share_successor(&mut self) {
        if let Some(child) = self.successor.take() {
            self.share(Task::Start(child));
        }
    }

    /// The size of a record with this many words of arguments and this many edges.
    #[inline]
    fn class(&self, arguments: usize, edges: usize) -> Result<Class, Stopped> {
        ChildRef::class(arguments, edges).ok_or_else(|| self.out_of_memory())
    }

    /// Room for a record.
    #[inline]
    fn take_slot(&mut self, class: Class) -> Result<Slot, Stopped> {
        self.kit.shelf.take(&self.family.store, class).ok_or_else(|| self.out_of_memory())
    }

    #[cold]
    fn out_of_memory(&self) -> Stopped {
        let name = self.family.name();
        self.family.stop(Error::OutOfResources(format!(
            "memory ran out for the children of kernel `{name}`, so the launch was stopped"
        )))
    }

    fn record_root(&mut self) -> Result<ChildRef, Stopped> {
        let root = &self.family.root;
        let (range, kernel) = (root.launch.range, root.kernel as u32);
        let plan = Plan { range, kernel, local_bytes: root.local_bytes, scope: None };
        let class = self.class(root.arguments.len(), 0)?;
        let slot = self.take_slot(class)?;
        // SAFETY: the class was chosen for these arguments.
        Ok(unsafe { ChildRef::new((slot, class), Kind::Root, plan, &root.arguments, 0) })
    }

    #[inline]
    fn run(&mut self, task: Task) -> Result<(), Stopped> {
        self.family.check()?;
        match task {
            Task::Start(child) if !self.kit.batch.is_empty() => self.run_batch(child),
            Task::Start(child) => self.start(child),
            Task::Release(first) => {
                self.release(first);
                Ok(())
            }
            Task::Piece(piece) => {
                let (child, groups, slot) = piece.take();
                self.kit.shelf.put(&self.family.store, PieceRef::CLASS, slot);
                self.turn_to(child);
                self.run_piece(child, &self.family.launch(child.range), groups)
            }
        }
    }

    /// Enters the scope of a child that is about to run.
    #[inline(always)]
    fn turn_to(&mut self, child: ChildRef) {
        self.enter_scope(child.scope);
        self.share_successor();
    }

    #[inline]
    fn start(&mut self, child: ChildRef) -> Result<(), Stopped> {
        self.turn_to(child);
        if child.is_doomed.load(Relaxed) {
            self.cancel(child);
            return Ok(());
        }
        if let Some(event) = self.profiled_event(child) {
            event.note_start();
        }
        let launch = self.family.launch(child.range);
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
            self.account.post();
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
        self.equip(child, launch)?;
        let entry = self.family.module.code(child.kernel as usize).entry;
        // SAFETY: the family's maker vouches for the root, and compiled code for each child.
        unsafe { self.enter(entry, child.arguments(), launch, groups) }
    }

    /// Gives its worker room for a group of the kernel of `child`.
    #[inline(always)]
    fn equip(&mut self, child: ChildRef, launch: &Launch) -> Result<(), Stopped> {
        let kernel = self.family.module.kernel(child.kernel as usize);
        let lent = self.workspace.lend(kernel, &launch.range, child.local_bytes);
        self.worker = Worker { calls: &CALLS, ..lent.map_err(|cause| self.family.stop(cause))? };
        Ok(())
    }

    /// Calls compiled code.
    ///
    /// # Safety
    /// The member must be equipped for `entry`, and `arguments` and `launch` must suit that.
    #[inline(always)]
    unsafe fn enter(
        &mut self,
        entry: Entry,
        arguments: *const u8,
        launch: &Launch,
        groups: Range<u64>,
    ) -> Result<(), Stopped> {
        let family = self.family;
        let this = &raw mut *self;
        // SAFETY: the caller vouches for the call. The kernel reaches the member only through this
        // pointer.
        unsafe {
            let (worker, exit) = (this.cast(), &raw mut (*this).exit);
            arch::call_with_exit(arguments, launch, worker, groups.start, groups.end, exit, entry);
        }
        family.check()
    }

    fn profiled_event(&self, child: ChildRef) -> Option<&'a super::events::Event> {
        let event =
            child.scope.filter(|_| self.family.nested.profiled && child.kind.has_event())?;
        Some(self.family.events.get(event))
    }

    /// Ends a child without running it.
    #[cold]
    fn cancel(&mut self, child: ChildRef) {
        if let Some(event) = child.scope {
            self.family.events.get(event).has_failed.store(true, Relaxed);
        }
        if child.kind.is_kernel() {
            self.family.has_cancelled_children.store(true, Relaxed);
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
            self.family.root.ended.store(now(), Relaxed);
        } else {
            self.account.refund(cost(kind, class));
        }
        self.kit.shelf.put(&self.family.store, class, child.into_slot());
        self.keep_claim();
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
            self.share(Task::Release(rest));
        }
        for ready in first.and_following().take(MOST_RELEASED).filter(|it| it.count_off(1)) {
            self.succeed(ready);
        }
    }
}

/// What a pending child or marker counts for.
#[inline]
fn cost(kind: Kind, class: Class) -> Change {
    let bytes = class.bytes() + TASK_BYTES;
    Change { children: kind.is_kernel().into(), bytes: bytes as i64 }
}
