//! `child-result-race`.
//!
//! Each thread merges its accesses into ranges in a [`Log`]. Those are compared with the earlier
//! accesses that the [`Shadow`] keeps for each word, and the [`Order`] says whether a pair that
//! conflicts had to come as it did. So the result does not depend on which came first in this run.
//! Work-items of one kernel are not compared with each other.

mod log;
mod order;
mod report;
mod shadow;

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use sluice_abi::checks::Caller;
use sluice_abi::observe::Kind;
use sluice_abi::program::Kernel;

pub use self::log::{Log, Touch};
pub use self::order::NodeId;
use self::order::{Order, StrandId};
use self::report::{Race, Side};
use self::shadow::{Judge, Mark, Shadow};
use super::findings::Findings;
use super::regions::Regions;

/// How far the order is searched when the answer only adds to a count, or makes room.
const QUICK_SEARCH: u64 = 32;

/// The most memory that is kept for the next launch.
const KEPT_BYTES: usize = 128 << 20;

/// Fresh memory costs more than the checks do. A fork may find this locked, so nothing waits for it.
static SPARE: Mutex<Option<History>> = Mutex::new(None);

/// Finds the races in one launch.
pub struct Races {
    kernel: String,
    regions: Arc<Regions>,
    /// `None` if the launch has no children, or has outgrown it.
    history: Option<History>,
}

#[derive(Default)]
struct History {
    order: Order,
    shadow: Shadow,
    /// The node of the last release at each address. It waits for the one before.
    releases: FxHashMap<u64, NodeId>,
}

impl Races {
    pub fn new(kernel: &Kernel, regions: Arc<Regions>) -> Self {
        let spare = || SPARE.try_lock().ok()?.take();
        let history = kernel.enqueues.then(|| spare().unwrap_or_default());
        Self { kernel: kernel.name.clone(), regions, history }
    }

    /// Some work-items of a child are about to run.
    pub fn start(&mut self, node: NodeId) {
        if let Some(history) = &mut self.history {
            history.order.start(node);
        }
    }

    /// Compares and records what is in `log`.
    pub fn absorb(&mut self, log: &mut Log, findings: &mut Findings) {
        let Some(History { order, shadow, .. }) = &mut self.history else { return log.clear() };
        let (node, regions) = (log.node(), &*self.regions);
        log.drain(|touch, strands| {
            let strand = strands.of(&touch, || order.add_strand(node, touch.item, touch.epoch));
            let mode = findings.checked.site(touch.site).mode;
            let mut judge = Comparison { order, findings, regions, touch, strand, last: None };
            shadow.record(touch.start..touch.end, Mark::new(strand, touch.site, mode), &mut judge);
        });
        if order.is_full() || shadow.is_full() {
            self.history = None;
            findings.notice(format!(
                "a launch of `{}` was too large to be checked for races to its end",
                self.kernel
            ));
        }
    }

    /// Makes a node that follows what `flags` say of the running kernel, as a child of `caller`.
    pub fn branch(
        &mut self,
        log: &mut Log,
        caller: Caller,
        flags: u32,
        findings: &mut Findings,
    ) -> NodeId {
        self.absorb(log, findings);
        log.end_strands();
        self.history.as_mut().map_or(0, |history| history.order.add_node(log.node(), caller, flags))
    }

    /// `node` starts only when `awaited` and all its descendants have ended.
    pub fn add_wait(&mut self, node: NodeId, awaited: NodeId) {
        if let Some(history) = &mut self.history {
            history.order.add_wait(node, awaited);
        }
    }

    /// Publishes what `node` follows to those who later acquire `address`.
    pub fn release(&mut self, node: NodeId, address: u64) {
        self.start(node);
        let earlier = self.history.as_mut().and_then(|it| it.releases.insert(address, node));
        earlier.inspect(|&earlier| self.add_wait(node, earlier));
    }

    /// From now on the whole running kernel follows what has been published at `address`. It is
    /// not known which of its work-items hear of that.
    pub fn acquire(&mut self, log: &mut Log, address: u64, findings: &mut Findings) {
        let Some(&released) = self.history.as_ref().and_then(|it| it.releases.get(&address)) else {
            return;
        };
        self.absorb(log, findings);
        if let Some(History { order, .. }) = &mut self.history {
            order.resume_after(log.node(), released);
        }
    }
}

impl Drop for Races {
    fn drop(&mut self) {
        if let Some(mut history) = self.history.take()
            && history.order.bytes() + history.shadow.bytes() <= KEPT_BYTES
            && let Ok(mut spare) = SPARE.try_lock()
        {
            history.order.clear();
            history.shadow.clear();
            history.releases.clear();
            *spare = Some(history);
        }
    }
}

/// Compares one range of accesses with earlier ones.
struct Comparison<'a> {
    order: &'a mut Order,
    findings: &'a mut Findings,
    regions: &'a Regions,
    touch: Touch,
    strand: StrandId,
    /// The last strand that was asked about, and whether it comes first. Neighbours often share it.
    last: Option<(StrandId, bool)>,
}

impl Judge for Comparison<'_> {
    fn conflict(&mut self, earlier: Mark, address: u64, count: u64) -> bool {
        let (old, new) = (self.order.strand(earlier.strand), self.order.strand(self.strand));
        if old.node == new.node {
            // A log does not keep its order.
            return old.epoch <= new.epoch;
        }
        if self.last == Some((earlier.strand, true)) {
            return true;
        }
        let mistake =
            self.findings.mistake(Kind::ChildResultRace, [earlier.site(), self.touch.site]);
        if self.last != Some((earlier.strand, false)) {
            let budget = if self.findings.has(mistake) { QUICK_SEARCH } else { u64::MAX };
            let Some(is_first) = self.order.precedes(earlier.strand, new.node, budget) else {
                return true;
            };
            self.last = Some((earlier.strand, is_first));
            if is_first {
                return true;
            }
        }
        let sides = [(old.node, earlier.site()), (new.node, self.touch.site)];
        let object = self.touch.object.into();
        let offset = self.regions.start_of(object).and_then(|start| address.checked_sub(start));
        let race = Race { sides: sides.map(|(node, site)| Side { node, site }), object, offset };
        self.findings.add(mistake, count, |checked| race.describe(self.order, checked));
        true
    }

    fn is_stale(&mut self, earlier: Mark) -> bool {
        let node = self.order.strand(self.strand).node;
        self.order.strand(earlier.strand).node == node
            || self.order.precedes(earlier.strand, node, QUICK_SEARCH) == Some(true)
    }
}
