//! The checks inside kernels. The [`Checker`] has a hook for each thing that a kernel does, and
//! each check has a module.
//!
//! Invariant: the checks learn of things in an order in which they could have happened. A thread
//! keeps its accesses in its [`Notes`] for a while, but hands them over before anything that could
//! order another kernel after them.

mod bounds;
mod events;
mod findings;
mod queues;
mod races;
mod ranges;
mod regions;

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use sluice_abi::checks::{Caller, Extent};
use sluice_abi::nested::NO_WAIT;
use sluice_abi::program::Kernel;
use sluice_device::{KernelLaunch, Observed};
use sluice_sched::lock;

pub use self::bounds::Fault;
use self::bounds::Faults;
pub use self::events::EventCall;
use self::events::Events;
pub use self::findings::Checked;
use self::findings::Findings;
pub use self::queues::Generation;
use self::queues::Queues;
pub use self::races::Touch;
use self::races::{Log, NodeId, Races};
use self::regions::Regions;
use super::Tag;

pub const EXTENT_WORDS: usize = size_of::<Extent>() / 8;

/// An extent as an argument block holds it.
pub fn words(Extent { offset, size, object }: Extent) -> [u64; EXTENT_WORDS] {
    [offset, size, object]
}

/// Checks one launch of the host's, and all its descendants.
pub struct Checker {
    checked: Checked,
    regions: Arc<Regions>,
    shared: Mutex<Shared>,
}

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
pub enum Ending {
    /// Every kernel ran.
    Complete,
    /// Some never started.
    Stuck,
    /// The device ended some that were running.
    Stopped,
}

/// What one thread keeps to itself while it runs some groups of a kernel.
#[derive(Default)]
pub struct Notes {
    faults: Faults,
    log: Log,
    /// The extents of the pointers in argument blocks that are being made, by their places there.
    passed: FxHashMap<u64, Extent>,
}

impl Notes {
    pub fn pass(&mut self, place: u64, extent: Extent) {
        self.passed.insert(place, extent);
    }
}

impl Checker {
    /// Also returns the extents of the launch's own arguments.
    pub fn new(
        checked: &Checked,
        launch: &KernelLaunch,
        kernel: &Kernel,
        observed: &Observed,
    ) -> (Self, Vec<Extent>) {
        let (regions, extents) = Regions::of_launch(checked, launch, kernel, observed);
        let regions = Arc::new(regions);
        let shared = Shared {
            findings: Findings::new(checked.clone(), observed),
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
        (Self { checked: checked.clone(), regions, shared: shared.into() }, extents)
    }

    pub fn pointer_count(&self, kernel: u32) -> usize {
        self.checked.pointers(kernel as usize).len()
    }

    pub fn starting(&self, notes: &mut Notes, tag: &Tag) {
        notes.log.begin(tag.node);
        if tag.id != 0 {
            lock(&self.shared).races.start(tag.node);
        }
    }

    pub fn ended(&self, notes: &mut Notes) {
        notes.passed.clear();
        if !notes.log.is_empty() || !notes.faults.is_empty() {
            let Shared { races, findings, .. } = &mut *lock(&self.shared);
            races.absorb(&mut notes.log, findings);
            notes.faults.report_counts(findings);
        }
    }

    /// Breaks if the kernel should be left.
    pub fn fault(&self, notes: &mut Notes, fault: Fault) -> ControlFlow<()> {
        if notes.faults.count(fault.site) {
            bounds::report(&fault, &mut lock(&self.shared).findings);
        }
        if !notes.faults.is_endless() {
            return ControlFlow::Continue(());
        }
        let mut shared = lock(&self.shared);
        shared.is_cut_short = true;
        bounds::report_endless(&fault, &mut shared.findings);
        ControlFlow::Break(())
    }

    pub fn find(&self, address: u64, is_global: bool) -> &Extent {
        self.regions.find(address, is_global)
    }

    #[inline]
    pub fn touch(&self, notes: &mut Notes, touch: Touch) {
        notes.log.add(touch);
        if notes.log.is_full() {
            let Shared { races, findings, .. } = &mut *lock(&self.shared);
            races.absorb(&mut notes.log, findings);
        }
    }

    pub fn release(&self, notes: &mut Notes, item: u64, epoch: u64, address: u64) {
        let Shared { races, findings, .. } = &mut *lock(&self.shared);
        let now = races.branch(&mut notes.log, Caller { site: 0, item, epoch }, NO_WAIT, findings);
        races.release(now, address);
    }

    pub fn acquire(&self, notes: &mut Notes, address: u64) {
        let Shared { races, findings, .. } = &mut *lock(&self.shared);
        races.acquire(&mut notes.log, address, findings);
    }

    pub fn suspect_range(&self, site: u32, dimension: u64, global: u64, local: u64) {
        ranges::report(site, dimension, global, local, &mut lock(&self.shared).findings);
    }

    /// Comes before the device hears of a child, which may then start at once.
    pub fn enqueueing(
        &self,
        notes: &mut Notes,
        caller: Caller,
        flags: u32,
        wait_list: &[u64],
        child: &mut Tag,
    ) {
        child.node = self.add_node(notes, caller, flags, wait_list);
        child.generation = child.generation.of_child(child.id, !wait_list.is_empty());
    }

    /// Appends to `block` the extents of the pointers in a child's `arguments`.
    pub fn add_extents(
        &self,
        notes: &mut Notes,
        kernel: u32,
        arguments: &[u64],
        block: &mut Vec<u64>,
    ) {
        for pointer in self.checked.pointers(kernel as usize) {
            let place = arguments.as_ptr().addr() as u64 + u64::from(pointer.offset);
            let extent = notes.passed.remove(&place);
            block.extend(words(
                extent.unwrap_or_else(|| self.regions.extent_of(pointer, arguments)),
            ));
        }
    }

    pub fn enqueued(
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
    pub fn marking(&self, notes: &mut Notes, caller: Caller, wait_list: &[u64]) -> NodeId {
        self.add_node(notes, caller, NO_WAIT, wait_list)
    }

    pub fn marked(&self, caller: Caller, event: u64, node: NodeId) {
        lock(&self.shared).events.create(event, node, caller.site as u32);
    }

    /// A user event is a marker that comes to wait for the point where it is set.
    pub fn created_user_event(&self, notes: &mut Notes, caller: Caller, event: u64) {
        let node = self.marking(notes, caller, &[]);
        lock(&self.shared).events.create_user_event(event, node, caller.site as u32);
    }

    pub fn event_call(&self, notes: &mut Notes, caller: Caller, call: EventCall, event: u64) {
        let Shared { events, races, findings, .. } = &mut *lock(&self.shared);
        let node = events.apply(call, event, caller.site as u32, findings);
        if let Some(node) = node.filter(|_| call == EventCall::SetStatus) {
            let now = races.branch(&mut notes.log, caller, NO_WAIT, findings);
            races.add_wait(node, now);
        }
    }

    pub fn conclude(&self, ending: Ending) {
        let Shared { events, queues, races, findings, is_cut_short } = &mut *lock(&self.shared);
        // A kernel that did not run might have released any event, and one that was ended early
        // might have set one.
        match ending {
            Ending::Complete if !*is_cut_short => events.report_leaks(findings),
            Ending::Stuck if !*is_cut_short => events.report_unset(findings),
            _ => {}
        }
        races.conclude(findings);
        queues.conclude(findings);
        findings.conclude();
    }

    fn add_node(&self, notes: &mut Notes, caller: Caller, flags: u32, wait_list: &[u64]) -> NodeId {
        let Shared { events, races, findings, .. } = &mut *lock(&self.shared);
        let node = races.branch(&mut notes.log, caller, flags, findings);
        for &event in wait_list {
            if let Some(other) = events.apply(EventCall::Wait, event, caller.site as u32, findings)
            {
                races.add_wait(node, other);
            }
        }
        node
    }
}
