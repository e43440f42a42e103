//! `child-result-race`.
//!
//! Each thread merges its accesses into ranges in a [`Log`]. Those are compared with the earlier
//! accesses that the [`Shadow`] keeps for each word, and the [`Order`] says whether a pair that
//! conflicts had to come as it did. So the result does not depend on which came first in this run.
//! Work-items of one kernel are not compared with each other.

mod log;
mod mark;
mod order;
mod overflow;
mod premature;
mod report;
mod shadow;

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use sluice_abi::checks::{ANY_ITEM, Caller};
use sluice_abi::observe::Kind;
use sluice_abi::program::Kernel;

pub use self::log::{Log, Touch};
use self::mark::{Judge, Mark, WORD_BYTES};
pub use self::order::NodeId;
use self::order::{Order, StrandId};
use self::premature::Premature;
use self::report::{Race, Side};
use self::shadow::Shadow;
use super::findings::{Findings, Mistake};
use super::regions::Regions;

/// How far the order is searched when the answer only adds to a count, or makes room.
const QUICK_SEARCH: u64 = 32;

/// The most memory that is kept for the next launch.
const KEPT_BYTES: usize = 128 << 20;

/// Fresh memory costs more than the checks do. A fork may find this locked, so nothing waits for
/// it.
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
    premature: Premature,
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
        let Some(History { order, shadow, premature, .. }) = &mut self.history else {
            return log.clear();
        };
        let (node, regions) = (log.node(), &*self.regions);
        log.drain(|touch, strands| {
            let strand = strands.of(&touch, || order.add_strand(node, touch.item, touch.epoch));
            let mode = findings.checked.site(touch.site).mode;
            let may_be_premature =
                !mode.writes && touch.item != ANY_ITEM && order.node(node).is_awaited;
            let mut judge =
                Comparison { order, premature, findings, regions, touch, strand, last: None };
            let (bytes, mark) = (touch.start..touch.end, Mark::new(strand, touch.site, mode));
            let mut record =
                |bytes, is_blank| shadow.record(bytes, mark.blank(is_blank), &mut judge);
            if may_be_premature {
                // SAFETY: the kernel has read these bytes or is about to, and is still running.
                unsafe { premature::split_at_blanks(bytes, record) };
            } else {
                record(bytes, false);
            }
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

    /// Reports what only the whole launch can show.
    pub fn conclude(&mut self, findings: &mut Findings) {
        if let Some(History { premature, shadow, .. }) = &mut self.history {
            std::mem::take(premature).report(findings);
            if shadow.has_missed() {
                findings.notice(format!(
                    "too many children of `{}` touched the same memory to compare them all",
                    self.kernel
                ));
            }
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
    premature: &'a mut Premature,
    findings: &'a mut Findings,
    regions: &'a Regions,
    touch: Touch,
    strand: StrandId,
    /// The last strand that was asked about, and the answer. Neighbours often share it.
    last: Option<(StrandId, Standing)>,
}

/// How an earlier access of another kernel stands to the new one.
#[derive(Clone, Copy)]
enum Standing {
    Before,
    /// It had to come first, though the new one's kernel had already been enqueued.
    BeforeDeferred,
    Unordered,
}

impl Comparison<'_> {
    /// `None` if finding out would take long, and only add to a count.
    fn standing(&mut self, earlier: Mark) -> Option<Standing> {
        if let Some((_, standing)) = self.last.filter(|last| last.0 == earlier.strand) {
            return Some(standing);
        }
        let node = self.order.strand(self.strand).node;
        let budget = if self.findings.has(self.mistake(earlier)) { QUICK_SEARCH } else { u64::MAX };
        let standing = match self.order.precedes(earlier.strand, node, budget)? {
            false => Standing::Unordered,
            true if self.order.is_deferred(node, earlier.strand) => Standing::BeforeDeferred,
            true => Standing::Before,
        };
        self.last = Some((earlier.strand, standing));
        Some(standing)
    }

    fn mistake(&self, earlier: Mark) -> Mistake {
        self.findings.mistake(Kind::ChildResultRace, [earlier.site(), self.touch.site])
    }

    fn race(&self, earlier: Mark, address: u64) -> Race {
        let side = |strand, site| Side { node: self.order.strand(strand).node, site };
        let sides = [side(earlier.strand, earlier.site()), side(self.strand, self.touch.site)];
        let object = self.touch.object.into();
        let offset = self.regions.start_of(object).and_then(|start| address.checked_sub(start));
        Race { sides, object, offset }
    }
}

impl Judge for Comparison<'_> {
    fn conflict(&mut self, earlier: Mark, address: u64, count: u64) -> bool {
        let (old, new) = (self.order.strand(earlier.strand), self.order.strand(self.strand));
        if old.node == new.node {
            // A log does not keep its order.
            return old.epoch <= new.epoch;
        }
        match self.standing(earlier) {
            Some(Standing::Unordered) => {
                let (mistake, race) = (self.mistake(earlier), self.race(earlier, address));
                self.findings.add(mistake, count, |checked| race.describe(self.order, checked));
            }
            Some(Standing::BeforeDeferred) if earlier.is_blank() => {
                let (race, words) =
                    (self.race(earlier, address), address..address + count * WORD_BYTES);
                self.premature.suspect(race, old, words, self.findings);
            }
            Some(Standing::BeforeDeferred) => self.premature.acquit(),
            Some(Standing::Before) | None => {}
        }
        true
    }

    fn is_stale(&mut self, earlier: Mark) -> bool {
        let (old, new) = (self.order.strand(earlier.strand), self.order.strand(self.strand));
        if old.node == new.node {
            return old.item == new.item && old.epoch <= new.epoch;
        }
        self.order.precedes(earlier.strand, new.node, QUICK_SEARCH) == Some(true)
    }
}
