//! The checks of `sluice check` inside kernels: accesses out of bounds, mistakes between
//! work-items, endless loops, races among a parent and its children, misuse of device events,
//! suspect ranges, refused children, and device queues that other drivers would overflow. The
//! [`Checker`] has a hook for each thing that a kernel does, and each check has a module.
//!
//! The compiler's instrumentation names each place in the source by a number, its *site*. It
//! carries with each pointer an [`Extent`]: its offset in the object that it was made from, and
//! that object's size. A *node* is a kernel, marker or user event in the happens-before graph. A
//! [`Caller`] is the site and the work-item of a call, and a [`Tag`] identifies one kernel of the
//! launch.
//!
//! An *argument block* is the memory that holds a kernel's arguments, or the variables that an
//! enqueued block captures. A *generation* is a set of kernels that could all be filling a device
//! queue at once. `Findings` sends each mistake to `sluice check`, and `Observed` is what the
//! driver tells of the launch: the sizes of its buffers and device queues, and where to send
//! findings.
//!
//! Invariant: the checks learn of things in an order in which they could have happened. A thread
//! buffers its accesses in its [`ThreadState`], but flushes them before anything that could order
//! another kernel after them.

mod bounds;
mod events;
mod findings;
mod items;
mod loops;
mod queues;
mod races;
mod ranges;
mod refusals;
mod regions;

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use sluice_abi::checks::{Caller, Extent};
use sluice_abi::item_checks::COMPARED;
use sluice_abi::launch::Launch;
use sluice_abi::nested::{ChildRequest, NO_WAIT};
use sluice_abi::program::{ArgumentKind, Kernel};
use sluice_device::{KernelLaunch, Observed};
use sluice_os::lock;

pub use self::bounds::Fault;
use self::bounds::Faults;
pub use self::events::EventCall;
use self::events::Events;
pub use self::findings::CheckedProgram;
use self::findings::Findings;
pub use self::items::{Digests, Lanes};
use self::items::{GlobalMemory, Group};
pub use self::loops::Spin;
use self::loops::{Loops, Verdict};
pub use self::queues::Generation;
use self::queues::Queues;
pub use self::races::Access;
use self::races::{AccessLog, NodeId, Races};
use self::regions::{Regions, address_at};
use super::Tag;

pub const EXTENT_WORDS: usize = size_of::<Extent>() / 8;

/// An extent as an argument block holds it.
pub fn words(Extent { offset, size, object }: Extent) -> [u64; EXTENT_WORDS] {
    [offset, size, object]
}

/// Checks one launch of the host's, and all its descendants.
pub struct Checker {
    checked: CheckedProgram,
    regions: Arc<Regions>,
    /// The global memory that the work-items of the host's own kernel could race on.
    global: Option<Arc<GlobalMemory>>,
    /// Whether the host may write the launch's memory while it runs, and so end any loop.
    shares_with_host: bool,
    /// Whether one of its loops could never have ended. Others that wait are then not waited for.
    has_hung: AtomicBool,
    shared: Mutex<Shared>,
}

/// The state of the checks, which all the launch's threads share.
struct Shared {
    findings: Findings,
    events: Events,
    queues: Queues,
    races: Races,
    /// Whether a kernel was ended before its time.
    is_cut_short: bool,
}

/// How a launch ended.
#[derive(Clone, Copy)]
pub enum Outcome {
    /// Every kernel ran.
    Complete,
    /// Some never started.
    Deadlocked,
    /// The device ended some that were running.
    Aborted,
}

/// What one thread keeps to itself while it runs some groups of a kernel.
#[derive(Default)]
pub struct ThreadState {
    pub group: Group,
    /// Whether the kernel has been ended before its time.
    is_abandoned: bool,
    loops: Loops,
    faults: Faults,
    faults_before_group: u64,
    log: AccessLog,
    /// The extents of the pointers in argument blocks that are being made, by their places there.
    captured_extents: FxHashMap<u64, Extent>,
}

impl ThreadState {
    /// Notes the extent of a pointer that a block captures, which is being stored at the address
    /// `place`.
    pub fn capture_extent(&mut self, place: u64, extent: Extent) {
        self.captured_extents.insert(place, extent);
    }
}

impl Checker {
    /// Also returns the extents of the launch's own arguments.
    pub fn new(
        checked: &CheckedProgram,
        launch: &KernelLaunch,
        kernel: &Kernel,
        observed: &Observed,
    ) -> (Self, Vec<Extent>) {
        let (mut regions, mut extents) = Regions::of_launch(checked, launch, kernel, observed);
        let (own, findings) =
            (&checked.kernels[launch.kernel], Findings::new(checked.clone(), observed));
        let global = own.items.as_ref().and_then(|checks| {
            GlobalMemory::of_launch(checks, &regions, launch, kernel, &findings).map(Arc::new)
        });
        if let Some(global) = &global {
            regions.flag(COMPARED, |start| global.area(start).is_some());
            for (pointer, extent) in own.pointers.iter().zip(&mut extents) {
                let address = address_at(&launch.arguments, pointer.offset);
                extent.object |= regions.find(address, false).object & COMPARED;
            }
        }
        let has_host_pointer =
            kernel.arguments.iter().zip(&observed.sizes).any(|(argument, size)| {
                matches!(argument.kind, ArgumentKind::Global { .. }) && size.is_none()
            });
        let regions = Arc::new(regions);
        let shared = Shared {
            findings,
            events: Events::default(),
            queues: Queues::new(&kernel.name, observed),
            races: Races::new(kernel, regions.clone()),
            is_cut_short: false,
        };
        if kernel.enqueues && observed.queues.is_empty() {
            shared.findings.notice(format!(
                "no child of `{}` could run, since the host made no queue with `CL_QUEUE_ON_DEVICE`",
                kernel.name
            ));
        }
        let checker = Self {
            checked: checked.clone(),
            regions,
            global,
            shares_with_host: has_host_pointer || !observed.svm.is_empty(),
            has_hung: AtomicBool::new(false),
            shared: shared.into(),
        };
        (checker, extents)
    }

    /// How many of a kernel's arguments and captures are pointers, each of which has an extent.
    pub fn pointer_count(&self, kernel: u32) -> usize {
        self.checked.pointers(kernel as usize).len()
    }

    /// This thread is about to run some work-groups of a kernel.
    pub fn before_groups(&self, thread: &mut ThreadState, tag: &Tag) {
        thread.log.begin(tag.node);
        thread.loops.begin();
        thread.is_abandoned = false;
        // The host's own launch has the id 0.
        if tag.id != 0 {
            lock(&self.shared).races.start(tag.node);
        }
    }

    /// Whether the kernel's work-items are compared. If so its groups must be run one at a time,
    /// each between [`begin_group`](Self::begin_group) and [`end_group`](Self::end_group), with
    /// their local memory at `local_memory`.
    pub fn follows_groups(&self, thread: &mut ThreadState, tag: &Tag, local_memory: u64) -> bool {
        let Some(kernel) = self.checked.items(tag.kernel) else { return false };
        thread.group.prepare(kernel, local_memory, self.global.clone());
        true
    }

    pub fn begin_group(&self, thread: &mut ThreadState, launch: &Launch, group: u64) {
        thread.faults_before_group = thread.faults.total();
        thread.group.begin(launch, group);
    }

    /// Breaks if the thread should run no more of its groups.
    pub fn end_group(&self, thread: &mut ThreadState, launch: &Launch) -> ControlFlow<()> {
        if thread.group.end(thread.is_abandoned) {
            // An access out of bounds is recorded where it would have landed, and then skipped, so
            // it makes the other findings unsound.
            if thread.faults.total() == thread.faults_before_group {
                thread.group.report(launch, &self.regions, &mut lock(&self.shared).findings);
            }
            thread.group.forget_findings();
        }
        if thread.is_abandoned { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// This thread has run those work-groups.
    pub fn after_groups(&self, thread: &mut ThreadState) {
        for site in thread.loops.end() {
            loops::withdraw(site, &lock(&self.shared).findings);
        }
        thread.captured_extents.clear();
        if !thread.log.is_empty() || !thread.faults.is_empty() {
            let Shared { races, findings, .. } = &mut *lock(&self.shared);
            races.flush(&mut thread.log, findings);
            thread.faults.report_counts(findings);
        }
    }

    /// An access was out of bounds. Breaks if there have been so many that the kernel should be
    /// ended.
    pub fn fault(&self, thread: &mut ThreadState, fault: Fault) -> ControlFlow<()> {
        if thread.faults.count(fault.site) {
            bounds::report(&fault, &mut lock(&self.shared).findings);
        }
        if !thread.faults.is_endless() {
            return ControlFlow::Continue(());
        }
        let mut shared = lock(&self.shared);
        (shared.is_cut_short, thread.is_abandoned) = (true, true);
        bounds::report_endless(&fault, &mut shared.findings);
        ControlFlow::Break(())
    }

    /// A loop has gone on for long. Breaks if it can never end, so that the kernel should be ended.
    pub fn spin(&self, thread: &mut ThreadState, spin: Spin) -> ControlFlow<()> {
        match thread.loops.spin(spin, sluice_os::now()) {
            Verdict::Suspect => loops::suspect(spin, &mut lock(&self.shared).findings),
            Verdict::Ended => loops::withdraw(spin.site, &lock(&self.shared).findings),
            Verdict::Hung if !self.shares_with_host => {
                let mut shared = lock(&self.shared);
                shared.is_cut_short = true;
                loops::report_hang(spin, &mut shared.findings);
                self.has_hung.store(true, Relaxed);
            }
            Verdict::Hung | Verdict::Nothing => {}
        }
        thread.is_abandoned = spin.is_idle && self.has_hung.load(Relaxed);
        if thread.is_abandoned { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// `enqueue_kernel` has failed with `code`, and the kernel ignores that.
    pub fn refused(&self, site: u32, code: i32) {
        refusals::report(site, code, &mut lock(&self.shared).findings);
    }

    /// The bounds of the object that `address` seems to point into. The extent's offset is the
    /// object's negated start, so adding an address to it gives that address's offset.
    pub fn find(&self, address: u64, is_global: bool) -> &Extent {
        self.regions.find(address, is_global)
    }

    /// An access that could take part in a race.
    ///
    /// # Safety
    /// Its bytes must be readable until `after_groups`, since the race check may read them.
    #[inline]
    pub unsafe fn access(&self, thread: &mut ThreadState, access: Access) {
        thread.log.add(access);
        if thread.log.is_full() {
            let Shared { races, findings, .. } = &mut *lock(&self.shared);
            races.flush(&mut thread.log, findings);
        }
    }

    /// An atomic operation with release order, by work-item `item`. `epoch` counts the barriers
    /// that it has passed.
    pub fn release(&self, thread: &mut ThreadState, item: u64, epoch: u64, address: u64) {
        let Shared { races, findings, .. } = &mut *lock(&self.shared);
        let now = races.fork(&mut thread.log, Caller { site: 0, item, epoch }, NO_WAIT, findings);
        races.release(now, address);
    }

    /// An atomic operation with acquire order.
    pub fn acquire(&self, thread: &mut ThreadState, address: u64) {
        let Shared { races, findings, .. } = &mut *lock(&self.shared);
        races.acquire(&mut thread.log, address, findings);
    }

    /// A suspended work-item goes on, since `event` has ended.
    pub fn awaited(&self, thread: &mut ThreadState, event: u64) {
        let Shared { events, races, findings, .. } = &mut *lock(&self.shared);
        if let Some(node) = events.node(event) {
            races.resume_after(&mut thread.log, node, findings);
        }
    }

    /// A child was enqueued with a local size larger than its global size.
    pub fn suspect_range(&self, site: u32, dimension: u64, global: u64, local: u64) {
        ranges::report(site, dimension, global, local, &mut lock(&self.shared).findings);
    }

    /// Comes before the device hears of a child, which may then start at once.
    pub fn before_enqueue(
        &self,
        thread: &mut ThreadState,
        caller: Caller,
        request: &ChildRequest,
        wait_list: &[u64],
        child: &mut Tag,
    ) {
        child.node = self.add_node(thread, caller, request.flags, wait_list);
        if request.role != 0 {
            lock(&self.shared).races.mark_continuation(child.node);
        }
        child.generation = child.generation.of_child(child.id, !wait_list.is_empty());
    }

    /// Appends to `block` the extents of the pointers in a child's `arguments`.
    pub fn add_extents(
        &self,
        thread: &mut ThreadState,
        kernel: u32,
        arguments: &[u64],
        block: &mut Vec<u64>,
    ) {
        for pointer in self.checked.pointers(kernel as usize) {
            let place = arguments.as_ptr().addr() as u64 + u64::from(pointer.offset);
            let extent = thread.captured_extents.remove(&place);
            block.extend(words(
                extent.unwrap_or_else(|| self.regions.extent_of(pointer, arguments)),
            ));
        }
    }

    /// The device has accepted a child.
    pub fn after_enqueue(
        &self,
        caller: Caller,
        queue: u64,
        parent: &Tag,
        child: &Tag,
        event: Option<u64>,
    ) {
        let Shared { events, queues, findings, .. } = &mut *lock(&self.shared);
        let captures = self.checked.kernels[child.kernel as usize].capture_bytes;
        queues.add(queue, parent.generation, captures, caller.site as u32, findings);
        if let Some(event) = event {
            events.create(event, child.node, caller.site as u32);
        }
    }

    /// Comes before the device hears of a marker.
    pub fn before_marker(
        &self,
        thread: &mut ThreadState,
        caller: Caller,
        wait_list: &[u64],
    ) -> NodeId {
        self.add_node(thread, caller, NO_WAIT, wait_list)
    }

    /// The device has accepted a marker, and has given it this event.
    pub fn after_marker(&self, caller: Caller, event: u64, node: NodeId) {
        lock(&self.shared).events.create(event, node, caller.site as u32);
    }

    /// A user event is modelled as a marker, which is later made to wait for the point where the
    /// event is set.
    pub fn created_user_event(&self, thread: &mut ThreadState, caller: Caller, event: u64) {
        let node = self.before_marker(thread, caller, &[]);
        lock(&self.shared).events.create_user_event(event, node, caller.site as u32);
    }

    /// A kernel is about to retain, release, set or profile an event.
    pub fn event_call(
        &self,
        thread: &mut ThreadState,
        caller: Caller,
        call: EventCall,
        event: u64,
    ) {
        let Shared { events, races, findings, .. } = &mut *lock(&self.shared);
        let node = events.apply(call, event, caller.site as u32, findings);
        if let Some(node) = node
            && call == EventCall::SetStatus
        {
            let now = races.fork(&mut thread.log, caller, NO_WAIT, findings);
            races.add_wait(node, now);
        }
    }

    /// The launch has ended. Reports what only its end can show.
    pub fn conclude(&self, outcome: Outcome) {
        let Shared { events, queues, races, findings, is_cut_short } = &mut *lock(&self.shared);
        // A kernel that did not run might have released any event, and one that was ended early
        // might have set one.
        match outcome {
            Outcome::Complete if !*is_cut_short => events.report_leaks(findings),
            Outcome::Deadlocked if !*is_cut_short => events.report_unset(findings),
            _ => {}
        }
        races.conclude(findings);
        queues.conclude(findings);
        findings.conclude();
    }

    /// Adds a child or a marker to the happens-before graph, behind its wait list.
    fn add_node(
        &self,
        thread: &mut ThreadState,
        caller: Caller,
        flags: u32,
        wait_list: &[u64],
    ) -> NodeId {
        let Shared { events, races, findings, .. } = &mut *lock(&self.shared);
        let node = races.fork(&mut thread.log, caller, flags, findings);
        for &event in wait_list {
            if let Some(other) = events.apply(EventCall::Wait, event, caller.site as u32, findings)
            {
                races.add_wait(node, other);
            }
        }
        node
    }
}
