//! How many children are pending, and how much memory they take.
//!
//! A shared counter would cost more than a small child does. So each seat has an exact [`Tally`]
//! that only its member writes, and posts its changes to the shared totals in batches. The totals
//! are close enough to give the peak and to tell that the cap is far. What must be exact, such as
//! whether the cap is reached, comes from adding up the tallies.

use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use sluice_device::ChildCounts;
use sluice_sched::sync::{AtomicI64, AtomicU64};

use crate::os;

/// A member posts when it is this far from the totals. That is more than a piece of a parent makes
/// before its children run, so in a steady state nobody writes to the totals.
const BATCH: Change = Change { children: 512, bytes: 128 << 10 };
/// It posts sooner if that many bytes are over this part of the cap.
const CAP_SHARES: i64 = 256;

/// The cap may be more than is left by other launches and other programs. So a family asks the
/// system when it first holds this much, and again whenever it has doubled, or grown by the step.
const FIRST_CHECKPOINT: i64 = 8 << 20;
const LONGEST_STEP: i64 = 64 << 20;

/// A family's totals.
pub struct Ledger {
    cap: i64,
    /// How much the family may hold with no questions asked. It is at most the cap.
    checkpoint: AtomicI64,
    totals: CachePadded<Amounts>,
    peak: CachePadded<AtomicI64>,
    refused: AtomicU64,
}

/// What has happened in one seat. It may have ended more children than it made.
#[derive(Default)]
pub struct Tally {
    accepted: AtomicI64,
    held: Amounts,
}

#[derive(Default)]
struct Amounts {
    children: AtomicI64,
    bytes: AtomicI64,
}

/// Some children and some memory. Markers and events are memory alone.
#[derive(Clone, Copy, Default)]
pub struct Change {
    pub children: i64,
    pub bytes: i64,
}

/// The sum of all tallies.
#[derive(Default)]
pub struct Balance {
    pub accepted: i64,
    pub pending: i64,
    pub bytes: i64,
}

impl<'a> FromIterator<&'a Tally> for Balance {
    fn from_iter<I: IntoIterator<Item = &'a Tally>>(tallies: I) -> Self {
        tallies.into_iter().fold(Self::default(), |sum, tally| Self {
            accepted: sum.accepted + tally.accepted.load(Relaxed),
            pending: sum.pending + tally.held.children.load(Relaxed),
            bytes: sum.bytes + tally.held.bytes.load(Relaxed),
        })
    }
}

impl Ledger {
    pub fn new(cap: u64) -> Self {
        let cap = cap.try_into().unwrap_or(i64::MAX);
        Self {
            cap,
            checkpoint: AtomicI64::new(cap.min(FIRST_CHECKPOINT)),
            totals: CachePadded::default(),
            peak: CachePadded::default(),
            refused: AtomicU64::new(0),
        }
    }

    /// How many bytes are left under the cap.
    pub fn room(&self, balance: &Balance) -> i64 {
        (self.cap - balance.bytes.max(0)).max(0)
    }

    /// Moves the checkpoint on, if it is short of `needed`. Returns false if the system cannot
    /// spare the memory up to the next.
    fn pass_checkpoint(&self, needed: i64) -> bool {
        let held = self.checkpoint.load(Relaxed);
        let step = held.min(LONGEST_STEP).min(self.cap - held);
        if needed <= held
            || step == 0
            || self.checkpoint.compare_exchange(held, held + step, Relaxed, Relaxed).is_err()
        {
            return true;
        }
        // A deque doubles as it grows, and cannot fail to. Asking of free memory is slow.
        let wanted = step + held / 4;
        os::can_map(wanted as usize) && (held < LONGEST_STEP || os::can_spare(wanted as u64))
    }

    pub fn count_refusal(&self) {
        self.refused.fetch_add(1, Relaxed);
    }

    /// Gives the host its counts, once every account is closed.
    pub fn report(&self, balance: &Balance, counts: &ChildCounts) {
        counts.total.store(balance.accepted as u64, Relaxed);
        counts.peak.store(self.peak.load(Relaxed).min(balance.accepted) as u64, Relaxed);
        counts.refused.store(self.refused.load(Relaxed), Relaxed);
    }
}

/// One member's dealings with the ledger. Dropping it posts what is left.
pub struct Account<'a> {
    ledger: &'a Ledger,
    tally: &'a Tally,
    unposted: Change,
    batch_bytes: i64,
    peak: i64,
}

impl<'a> Account<'a> {
    pub fn new(ledger: &'a Ledger, tally: &'a Tally) -> Self {
        let batch_bytes = BATCH.bytes.min(ledger.cap / CAP_SHARES);
        Self { ledger, tally, unposted: Change::default(), batch_bytes, peak: 0 }
    }

    /// Whether `bytes` more seem to fit before the checkpoint, going by the totals.
    #[inline]
    pub fn has_room(&self, bytes: i64) -> bool {
        self.held_bytes() + bytes <= self.ledger.checkpoint.load(Relaxed)
    }

    /// Whether the system has room for the family to grow, by `bytes` and beyond.
    pub fn may_grow(&self, bytes: i64) -> bool {
        self.ledger.pass_checkpoint(self.held_bytes() + bytes)
    }

    #[inline]
    fn held_bytes(&self) -> i64 {
        self.ledger.totals.bytes.load(Relaxed) + self.unposted.bytes
    }

    /// How many children this seat has accepted.
    pub fn accepted(&self) -> i64 {
        self.tally.accepted.load(Relaxed)
    }

    #[inline]
    pub fn charge(&mut self, change: Change) {
        bump(&self.tally.accepted, change.children);
        self.apply(change);
        let pending = self.ledger.totals.children.load(Relaxed) + self.unposted.children;
        self.peak = self.peak.max(pending);
    }

    #[inline]
    pub fn refund(&mut self, Change { children, bytes }: Change) {
        self.apply(Change { children: -children, bytes: -bytes });
    }

    #[inline]
    fn apply(&mut self, change: Change) {
        bump(&self.tally.held.children, change.children);
        bump(&self.tally.held.bytes, change.bytes);
        self.unposted.children += change.children;
        self.unposted.bytes += change.bytes;
        if self.unposted.children.abs() >= BATCH.children
            || self.unposted.bytes.abs() >= self.batch_bytes
        {
            self.post();
        }
    }

    pub fn post(&mut self) {
        let Change { children, bytes } = std::mem::take(&mut self.unposted);
        if children != 0 || bytes != 0 {
            let pending = self.ledger.totals.children.fetch_add(children, Relaxed) + children;
            self.ledger.totals.bytes.fetch_add(bytes, Relaxed);
            self.peak = self.peak.max(pending);
        }
    }
}

impl Drop for Account<'_> {
    fn drop(&mut self) {
        self.post();
        self.ledger.peak.fetch_max(self.peak, Relaxed);
    }
}

/// Adds to a counter that only this thread writes, with no locked instruction.
#[inline]
fn bump(counter: &AtomicI64, by: i64) {
    counter.store(counter.load(Relaxed) + by, Relaxed);
}
