//! A sharded counter of a launch's pending child kernels, and of the memory that they take.
//!
//! One shared counter would cost more than a small child does. So each worker thread has an exact
//! [`Shard`] that only it writes, and flushes its changes to the shared totals in batches, as
//! Linux's `percpu_counter` does. The totals are close enough to give the peak, and to tell that
//! the cap on memory is far off. What must be exact, such as whether the cap is reached, comes from
//! adding up the shards.

use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use sluice_device::ChildCounts;
use sluice_os::memory;
use sluice_os::sync::{AtomicI64, AtomicU64};

/// A worker flushes when it is this far from the totals. That is more than a parent kernel enqueues
/// before it is paused for its children to run, so in a steady state nobody writes to the totals.
const BATCH: Delta = Delta { children: 512, bytes: 128 << 10 };
/// A worker also flushes when its bytes differ from the totals by the cap divided by this.
const CAP_SHARES: i64 = 256;

/// The cap may be more than is left by other launches and other programs. So a launch asks the
/// system whether memory is to spare at *checkpoints*: when it first holds this much, and again
/// whenever it has doubled, or grown by `LONGEST_STEP`.
const FIRST_CHECKPOINT: i64 = 8 << 20;
const LONGEST_STEP: i64 = 64 << 20;

/// The shared totals of one launch and all its descendants.
pub struct Usage {
    cap: i64,
    /// How many bytes the launch may hold before it next asks the system. It is at most the cap.
    checkpoint: AtomicI64,
    totals: CachePadded<Amounts>,
    peak: CachePadded<AtomicI64>,
    /// How many calls of `enqueue_kernel` have failed.
    refused: AtomicU64,
    /// How many children the host's kernel ran itself, although they were to wait for its end.
    inlined_late: AtomicU64,
}

/// One worker's counts. They may be negative, since it may end children that others enqueued.
#[derive(Default)]
pub struct Shard {
    /// How many children it has ever enqueued.
    accepted: AtomicI64,
    /// The same for the children that kernels ran themselves, less the continuations among the
    /// accepted. It turns that count into the program's own.
    correction: AtomicI64,
    held: Amounts,
}

#[derive(Default)]
struct Amounts {
    children: AtomicI64,
    bytes: AtomicI64,
}

/// Some children and some memory. Markers and events are memory alone.
#[derive(Clone, Copy, Default)]
pub struct Delta {
    pub children: i64,
    pub bytes: i64,
}

/// The sum of all shards.
#[derive(Default)]
pub struct ExactUsage {
    /// How many children the program has enqueued.
    pub total: i64,
    pub pending: i64,
    pub bytes: i64,
}

impl<'a> FromIterator<&'a Shard> for ExactUsage {
    fn from_iter<I: IntoIterator<Item = &'a Shard>>(shards: I) -> Self {
        shards.into_iter().fold(Self::default(), |sum, shard| Self {
            total: sum.total + shard.accepted.load(Relaxed) + shard.correction.load(Relaxed),
            pending: sum.pending + shard.held.children.load(Relaxed),
            bytes: sum.bytes + shard.held.bytes.load(Relaxed),
        })
    }
}

impl Usage {
    pub fn new(cap: u64) -> Self {
        let cap = cap.try_into().unwrap_or(i64::MAX);
        Self {
            cap,
            checkpoint: AtomicI64::new(cap.min(FIRST_CHECKPOINT)),
            totals: CachePadded::default(),
            peak: CachePadded::default(),
            refused: AtomicU64::new(0),
            inlined_late: AtomicU64::new(0),
        }
    }

    /// How many bytes are left under the cap.
    pub fn room(&self, exact_usage: &ExactUsage) -> i64 {
        (self.cap - exact_usage.bytes.max(0)).max(0)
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
        // The extra quarter is for the workers' deques of tasks, which double as they grow and have
        // no way to fail. Asking how much memory is free is slow, so only a large launch does.
        let wanted = step + held / 4;
        memory::can_map(wanted as usize)
            && (held < LONGEST_STEP || memory::can_spare(wanted as u64))
    }

    pub fn count_refusal(&self) {
        self.refused.fetch_add(1, Relaxed);
    }

    /// As the program sees it, all such children are pending at once.
    pub fn count_inlined_late(&self, children: u64) {
        self.inlined_late.fetch_add(children, Relaxed);
    }

    /// Gives the host its counts, once every [`ShardWriter`] has been dropped.
    pub fn report(&self, exact_usage: &ExactUsage, counts: &ChildCounts) {
        counts.total.store(exact_usage.total as u64, Relaxed);
        let peak = self.peak.load(Relaxed) as u64 + self.inlined_late.load(Relaxed);
        counts.peak.store(peak.max(1).min(exact_usage.total as u64), Relaxed);
        counts.refused.store(self.refused.load(Relaxed), Relaxed);
    }
}

/// A worker's means to update its shard, and through that the totals. Dropping it flushes.
pub struct ShardWriter<'a> {
    usage: &'a Usage,
    shard: &'a Shard,
    unflushed: Delta,
    batch_bytes: i64,
    peak: i64,
}

impl<'a> ShardWriter<'a> {
    pub fn new(usage: &'a Usage, shard: &'a Shard) -> Self {
        let batch_bytes = BATCH.bytes.min(usage.cap / CAP_SHARES);
        Self { usage, shard, unflushed: Delta::default(), batch_bytes, peak: 0 }
    }

    /// Whether `bytes` more seem to fit before the checkpoint, going by the totals.
    #[inline]
    pub fn has_room(&self, bytes: i64) -> bool {
        self.held_bytes() + bytes <= self.usage.checkpoint.load(Relaxed)
    }

    /// Whether the system has room for the launch to grow, by `bytes` and beyond.
    pub fn may_grow(&self, bytes: i64) -> bool {
        self.usage.pass_checkpoint(self.held_bytes() + bytes)
    }

    #[inline]
    fn held_bytes(&self) -> i64 {
        self.usage.totals.bytes.load(Relaxed) + self.unflushed.bytes
    }

    /// How many children have been enqueued through this shard.
    pub fn accepted(&self) -> i64 {
        self.shard.accepted.load(Relaxed)
    }

    /// Changes the total that the host is told.
    #[inline]
    pub fn correct_total(&self, by: i64) {
        bump(&self.shard.correction, by);
    }

    #[inline]
    pub fn add(&mut self, delta: Delta) {
        bump(&self.shard.accepted, delta.children);
        self.apply(delta);
        let pending = self.usage.totals.children.load(Relaxed) + self.unflushed.children;
        self.peak = self.peak.max(pending);
    }

    #[inline]
    pub fn subtract(&mut self, Delta { children, bytes }: Delta) {
        self.apply(Delta { children: -children, bytes: -bytes });
    }

    #[inline]
    fn apply(&mut self, delta: Delta) {
        bump(&self.shard.held.children, delta.children);
        bump(&self.shard.held.bytes, delta.bytes);
        self.unflushed.children += delta.children;
        self.unflushed.bytes += delta.bytes;
        if self.unflushed.children.abs() >= BATCH.children
            || self.unflushed.bytes.abs() >= self.batch_bytes
        {
            self.flush();
        }
    }

    /// Adds to the shared totals what they do not include yet.
    pub fn flush(&mut self) {
        let Delta { children, bytes } = std::mem::take(&mut self.unflushed);
        if children != 0 || bytes != 0 {
            let pending = self.usage.totals.children.fetch_add(children, Relaxed) + children;
            self.usage.totals.bytes.fetch_add(bytes, Relaxed);
            self.peak = self.peak.max(pending);
        }
    }
}

impl Drop for ShardWriter<'_> {
    fn drop(&mut self) {
        self.flush();
        self.usage.peak.fetch_max(self.peak, Relaxed);
    }
}

/// Adds to a counter that only this thread writes, with no locked instruction.
#[inline]
fn bump(counter: &AtomicI64, by: i64) {
    counter.store(counter.load(Relaxed) + by, Relaxed);
}
