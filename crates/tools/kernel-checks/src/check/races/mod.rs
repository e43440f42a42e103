//! The `child-result-race` check: a happens-before race detector with shadow memory, in the manner
//! of ThreadSanitizer, for races between a kernel and its descendants or among those. Work-items of
//! one kernel are not compared with each other.
//!
//! Each thread merges its accesses into ranges in an [`AccessLog`]. Those are compared with the
//! earlier accesses that the [`Shadow`] keeps for each word. If a pair conflicts, the
//! [`HappensBefore`] graph says whether it had to come in that order. So the result does not depend
//! on which came first in this run.
//!
//! A *node* of that graph is a kernel, a marker, a user event or an atomic release. A *strand* is
//! what one work-item does between two of its enqueues or barriers, and its *epoch* counts the
//! barriers before it. A *site* is the compiler's number for a place in the source.
//!
//! A `Cell` is the shadow's record of one access to one word. `Findings` collects the launch's
//! mistakes, and `Regions` knows where its buffers start. `EarlyReads` is a heuristic for a mistake
//! that is no race: a parent reads results that its children have yet to write, since their enqueue
//! flags make them wait for it.

mod cell;
mod early_reads;
mod happens_before;
mod log;
mod overflow;
mod report;
mod shadow;

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use sluice_abi::checks::{ANY_ITEM, Caller};
use sluice_abi::observe::Kind;
use sluice_abi::program::Kernel;

use self::cell::{Cell, Comparer, WORD_BYTES};
use self::early_reads::EarlyReads;
pub use self::happens_before::NodeId;
use self::happens_before::{HappensBefore, StrandId};
pub use self::log::{Access, AccessLog};
use self::report::{Race, Side};
use self::shadow::Shadow;
use super::findings::{FindingKey, Findings};
use super::regions::Regions;

/// The limit on the steps of a search of the graph, where its answer would only add to the count of
/// a known race, or free a shadow cell.
const QUICK_SEARCH: u64 = 32;

/// The most memory that is kept for the next launch.
const KEPT_BYTES: usize = 128 << 20;

/// The emptied history of the last launch, since fresh memory costs more than the checks do. A
/// forked process may inherit this locked, so nothing waits for the lock.
static SPARE: Mutex<Option<History>> = Mutex::new(None);

/// Finds the races in one launch.
pub struct Races {
    kernel: String,
    regions: Arc<Regions>,
    /// `None` if the launch has no children, or its history has grown too large.
    history: Option<History>,
}

#[derive(Default)]
struct History {
    order: HappensBefore,
    shadow: Shadow,
    early_reads: EarlyReads,
    /// The node of the last release at each address. Each such node waits for the previous release
    /// at its address.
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
    pub fn flush(&mut self, log: &mut AccessLog, findings: &mut Findings) {
        let Some(History { order, shadow, early_reads, .. }) = &mut self.history else {
            return log.clear();
        };
        let (node, regions) = (log.node(), &*self.regions);
        log.drain(|access, strands| {
            let strand = strands.of(&access, || order.add_strand(node, access.item, access.epoch));
            let mode = findings.checked.site(access.site).mode;
            // A parent may be reading results that its children, which wait for it, have yet to
            // write.
            let may_be_early =
                !mode.writes && access.item != ANY_ITEM && order.node(node).is_awaited;
            let mut comparer =
                Comparison { order, early_reads, findings, regions, access, strand, last: None };
            let (bytes, cell) = (access.start..access.end, Cell::new(strand, access.site, mode));
            let mut record = |bytes, was_zero| {
                shadow.record(bytes, cell.with_zero_flag(was_zero), &mut comparer)
            };
            if may_be_early {
                // SAFETY: the kernel has read these bytes or is about to, and is still running.
                unsafe { early_reads::split_by_zeros(bytes, record) };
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

    /// Adds a child of the running kernel to the graph. It starts after the part of that kernel
    /// which `flags`, a `kernel_enqueue_flags_t`, name for the work-item `caller`.
    pub fn fork(
        &mut self,
        log: &mut AccessLog,
        caller: Caller,
        flags: u32,
        findings: &mut Findings,
    ) -> NodeId {
        self.flush(log, findings);
        log.end_strands();
        self.history.as_mut().map_or(0, |history| history.order.add_node(log.node(), caller, flags))
    }

    /// `node` goes on with its parent's suspended work-items, and so is part of the same kernel.
    pub fn mark_continuation(&mut self, node: NodeId) {
        if let Some(history) = &mut self.history {
            history.order.mark_continuation(node);
        }
    }

    /// `node` starts only when `awaited` and all its descendants have ended.
    pub fn add_wait(&mut self, node: NodeId, awaited: NodeId) {
        if let Some(history) = &mut self.history {
            history.order.add_wait(node, awaited);
        }
    }

    /// Records an atomic release: a kernel that later acquires `address` is ordered after all that
    /// precedes `node`.
    pub fn release(&mut self, node: NodeId, address: u64) {
        self.start(node);
        if let Some(history) = &mut self.history
            && let Some(earlier) = history.releases.insert(address, node)
        {
            history.order.add_wait(node, earlier);
        }
    }

    /// Records an atomic acquire, which orders the rest of the running kernel after the releases at
    /// `address`. That applies to all its work-items, since it is not known which of them
    /// synchronise with the one that acquired.
    pub fn acquire(&mut self, log: &mut AccessLog, address: u64, findings: &mut Findings) {
        if let Some(&released) = self.history.as_ref().and_then(|it| it.releases.get(&address)) {
            self.resume_after(log, released, findings);
        }
    }

    /// Orders the rest of the running kernel after `awaited` and all its descendants.
    pub fn resume_after(&mut self, log: &mut AccessLog, awaited: NodeId, findings: &mut Findings) {
        self.flush(log, findings);
        if let Some(History { order, .. }) = &mut self.history {
            order.resume_after(log.node(), awaited);
        }
    }

    /// Reports what only the whole launch can show.
    pub fn conclude(&mut self, findings: &mut Findings) {
        if let Some(History { early_reads, shadow, .. }) = &mut self.history {
            std::mem::take(early_reads).report(findings);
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
    order: &'a mut HappensBefore,
    early_reads: &'a mut EarlyReads,
    findings: &'a mut Findings,
    regions: &'a Regions,
    access: Access,
    strand: StrandId,
    /// The last strand that was asked about, and the answer. Adjacent words were often touched by
    /// the same strand.
    last: Option<(StrandId, Relation)>,
}

/// How an earlier access of another kernel stands to the new one.
#[derive(Clone, Copy)]
enum Relation {
    /// It had to come first.
    Before,
    /// It had to come first, though the new one's kernel had already been enqueued.
    BeforeDeferred,
    Unordered,
}

impl Comparison<'_> {
    /// How `earlier` is ordered against the new access. `None` if the search would be long, and
    /// could only add to the count of a race that is already reported.
    fn relation(&mut self, earlier: Cell) -> Option<Relation> {
        if let Some((strand, relation)) = self.last
            && strand == earlier.strand
        {
            return Some(relation);
        }
        let node = self.order.strand(self.strand).node;
        let budget = if self.findings.has(self.key(earlier)) { QUICK_SEARCH } else { u64::MAX };
        let relation = match self.order.precedes(earlier.strand, node, budget)? {
            false => Relation::Unordered,
            true if self.order.is_deferred(node, earlier.strand) => Relation::BeforeDeferred,
            true => Relation::Before,
        };
        self.last = Some((earlier.strand, relation));
        Some(relation)
    }

    fn key(&self, earlier: Cell) -> FindingKey {
        self.findings.key(Kind::ChildResultRace, [earlier.site(), self.access.site])
    }

    fn race(&self, earlier: Cell, address: u64) -> Race {
        let side = |strand, site| Side { node: self.order.strand(strand).node, site };
        let sides = [side(earlier.strand, earlier.site()), side(self.strand, self.access.site)];
        let object = self.access.object.into();
        let offset = self.regions.start_of(object).and_then(|start| address.checked_sub(start));
        Race { sides, object, offset }
    }
}

impl Comparer for Comparison<'_> {
    fn conflict(&mut self, earlier: Cell, address: u64, count: u64) -> bool {
        let (old, new) = (self.order.strand(earlier.strand), self.order.strand(self.strand));
        if old.node == new.node {
            // Accesses of one kernel are not compared. An `AccessLog` reorders them, so their
            // epochs say which is later.
            return old.epoch <= new.epoch;
        }
        if self.order.node(old.node).kernel == self.order.node(new.node).kernel {
            // A continuation's work-items are those of its kernel.
            return true;
        }
        match self.relation(earlier) {
            Some(Relation::Unordered) => {
                let (key, race) = (self.key(earlier), self.race(earlier, address));
                self.findings.add(key, count, |checked| race.describe(self.order, checked));
            }
            Some(Relation::BeforeDeferred) if earlier.was_zero() => {
                let (race, words) =
                    (self.race(earlier, address), address..address + count * WORD_BYTES);
                self.early_reads.suspect(race, old, words, self.findings);
            }
            Some(Relation::BeforeDeferred) => self.early_reads.note_intended(),
            Some(Relation::Before) | None => {}
        }
        true
    }

    fn is_superseded(&mut self, earlier: Cell) -> bool {
        let (old, new) = (self.order.strand(earlier.strand), self.order.strand(self.strand));
        if old.node == new.node {
            return old.item == new.item && old.epoch <= new.epoch;
        }
        self.order.precedes(earlier.strand, new.node, QUICK_SEARCH) == Some(true)
    }
}
