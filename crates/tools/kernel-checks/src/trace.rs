//! Gives `sluice trace` the timeline of a launch's child kernels.
//!
//! Each child becomes a *slice*, as trace viewers call an interval on a thread, up to a limit for
//! the process. The number of pending children becomes a counter. That is downsampled ever more as
//! the process goes on, and each sample keeps the highest value since the last, so no peak is lost.
//!
//! Both go to the *observer*, the table of functions that `sluice trace` installs in the driver. A
//! `Tag` travels with each kernel, and holds its id (0 for the host's launch), its parent's id, and
//! when it was enqueued.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sluice_abi::launch::Range;
use sluice_abi::observe::{MAX_SLICES, Observer, Slice};
use sluice_device::Observed;
use sluice_os::lock;

use super::Tag;

/// Each time that this many samples of the pending count have been taken, the number of changes
/// between samples doubles.
const SAMPLES_PER_STRIDE: u64 = 16_384;

/// How many slices this process's children have asked for, and how many samples it has taken.
static SLICES: AtomicU64 = AtomicU64::new(0);
static SAMPLES: AtomicU64 = AtomicU64::new(0);

/// Traces the children of one launch.
pub struct Tracer {
    observer: &'static Observer,
    /// The id by which the observer knows the launch.
    command: u64,
    pending: Mutex<Pending>,
}

/// The count of children that have been enqueued and have not ended.
#[derive(Default)]
struct Pending {
    count: u64,
    /// The last sample.
    shown: u64,
    /// Since then: how often the count has changed, and its highest value.
    changes: u64,
    highest: u64,
}

impl Tracer {
    /// Returns `None` if the observer wants no trace.
    pub fn new(&Observed { observer, command, .. }: &Observed) -> Option<Self> {
        observer.slice.map(|_| Self { observer, command, pending: Mutex::default() })
    }

    /// Counts a child as pending, and decides whether it gets a slice.
    pub fn before_enqueue(&self, child: &mut Tag) {
        // A parent is counted before its children, so a child has a slice only if its parent has
        // one.
        let has_slice = SLICES.fetch_add(1, Relaxed) < MAX_SLICES;
        child.enqueued = if has_slice { (self.observer.now)().max(1) } else { 0 };
        self.count(1);
    }

    /// The device has refused a child that was counted as pending.
    pub fn refused(&self) {
        self.count(-1);
    }

    /// The time, or 0 if this kernel gets no slice.
    pub fn start(&self, tag: &Tag) -> u64 {
        if tag.enqueued == 0 { 0 } else { (self.observer.now)() }
    }

    /// The last work-group of a kernel has run. The [`Tag`] says which kernel of the launch it is.
    pub fn ended(&self, tag: &Tag, name: &str, range: &Range, started: u64) {
        if let Some(take) = self.observer.slice.filter(|_| tag.enqueued != 0) {
            let slice = Slice {
                command: self.command,
                id: tag.id,
                parent: tag.parent,
                enqueued: tag.enqueued,
                started,
                ended: (self.observer.now)(),
                items: range.global_size.iter().product(),
                thread: sluice_os::thread::id().into(),
                name: name.as_ptr(),
                name_length: name.len(),
            };
            // SAFETY: the slice and its name outlive the call.
            unsafe { take(&slice) };
        }
        if tag.id != 0 {
            self.count(-1);
        }
    }

    /// The launch has ended. Brings the counter down to 0, even if some children never ran.
    pub fn conclude(&self) {
        let mut pending = lock(&self.pending);
        pending.count = 0;
        if pending.changes > 0 {
            self.sample(&mut pending);
        }
        if pending.shown > 0 {
            self.sample(&mut pending);
        }
    }

    fn count(&self, change: i64) {
        let mut pending = lock(&self.pending);
        pending.count = pending.count.wrapping_add_signed(change);
        pending.highest = pending.highest.max(pending.count);
        pending.changes += 1;
        if u64::from(pending.changes.ilog2()) >= SAMPLES.load(Relaxed) / SAMPLES_PER_STRIDE {
            self.sample(&mut pending);
        }
    }

    fn sample(&self, pending: &mut Pending) {
        *pending = Pending { count: pending.count, shown: pending.highest, changes: 0, highest: 0 };
        SAMPLES.fetch_add(1, Relaxed);
        if let Some(take) = self.observer.pending {
            take(self.command, (self.observer.now)(), pending.shown);
        }
    }
}
