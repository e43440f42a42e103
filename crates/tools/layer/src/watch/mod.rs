//! Watches the host memory of non-blocking transfers, until each is known to be complete.
//!
//! A *watch* is the *source* that a command will read, or the *target* that it will fill. `sluice
//! check` preloads this code, the *layer*, to report a program that changes either, or reads a
//! target, too soon. The driver always gets the program's own pointer, and its threads are never
//! hindered. Three things notice a use that comes too soon:
//!
//! - While a watch is *armed*, each of the program's threads traps its own accesses to it, by
//!   protection keys on its pages or by single-stepping (see `thread::access_trap`).
//! - The layer's `free`, `realloc` and `munmap` call [`releasing`].
//! - A source is hashed when its command is enqueued, and again when that is known to be complete.
//!
//! Where none of them covers a watch, the user is told of a *gap* in the check.
//!
//! Invariant: a thread's accesses do not trap while it holds the table's lock, and it then takes no
//! lock but that of the findings. So a signal handler may take it.

pub mod budget;
pub mod keys;
pub mod report;

use std::cell::Cell;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

pub use keys::Keys;
use report::Use;
use sluice_os::PerProcess;

use crate::call_site::CallSite;
use crate::linux::pages::{self, PAGE_BYTES};
use crate::linux::signals::critical::Guard;
use crate::order::Node;
use crate::region::{Region, intersect};
use crate::{Map, findings};

const MOST_WATCHES: usize = 1024;
/// A source is hashed whole up to this size. A larger one is sampled, in this many pieces.
const HASHED_BYTES: u64 = 64 << 10;
const HASHED_PIECES: u64 = 256;

/// How many watches there are, so that most calls need no lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// Whether any watch is armed.
static IS_ANY_ARMED: AtomicBool = AtomicBool::new(false);
/// How many watches have ever been armed.
static GENERATION: AtomicU64 = AtomicU64::new(0);
/// Whether a signal handler has run unwatched, which could not be reported at the time.
static HAS_UNWATCHED_HANDLER: AtomicBool = AtomicBool::new(false);
/// Whether the program's calls of `free` go past the layer.
static IS_FREE_UNSEEN: AtomicBool = AtomicBool::new(false);

pub const TOO_SLOW: &str =
    "watching some host memory took too long, so uses of it may have been missed";
pub const THREAD_UNWATCHED: &str =
    "a thread could not be watched for a while, so its uses of host memory may have been missed";
const UNPROTECTED: &str =
    "some host memory cannot be protected, so uses of it may have been missed";

/// What a command does with the host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The command reads the bytes, so the program may read them too.
    Source,
    /// The command fills them.
    Target,
}

/// The host memory of one transfer.
pub struct Watch {
    /// The transfer, as a node of the happens-before order.
    command: Arc<Node>,
    pub region: Region,
    pub role: Role,
    /// The hash of a source that no command is going to change.
    pub hash: Option<u64>,
    /// Whether threads trap their accesses to it.
    pub is_armed: bool,
    /// Whether only its hash will show a change, since some thread has not trapped its accesses.
    relies_on_hash: Cell<bool>,
}

/// The process's watches.
#[derive(Default)]
pub struct Table {
    pub watches: Vec<Watch>,
    /// How many transfers each call site has enqueued.
    transfer_counts: Map<CallSite, u32>,
    /// Once a target has gone unrecorded, a change in a source may be a command's doing.
    has_overflowed: bool,
    /// The commands that are running the program's own code, as native kernels do.
    running: Vec<Arc<Node>>,
    /// The pages of each watched thread's thread control block, by its id. They must get no
    /// protection key: the kernel writes there with the thread's rights, and ends the process if it
    /// cannot.
    control_blocks: Map<u32, Range<u64>>,
}

/// Locks the table. Signals that could run the program's handlers wait until it is unlocked.
pub fn table() -> Guard<Table> {
    static TABLE: PerProcess<Mutex<Table>> = PerProcess::for_preloaded_code();
    Guard::lock(TABLE.get_or_default())
}

/// Whether there is no watch.
pub fn is_idle() -> bool {
    COUNT.load(Ordering::Relaxed) == 0
}

pub fn is_any_armed() -> bool {
    IS_ANY_ARMED.load(Ordering::SeqCst)
}

/// How many watches have ever been armed. A thread that sees it change has a new one to trap.
pub fn generation() -> u64 {
    GENERATION.load(Ordering::SeqCst)
}

/// Starts to watch `region` for `command`. `kernels_may_write` says that it is SVM, or the host
/// pointer of a buffer, so that a change in it may be no mistake.
pub fn add(command: &Arc<Node>, region: Region, role: Role, kernels_may_write: bool) {
    let mut table = table();
    // A later command of an in-order queue takes over an earlier one's watch of the same bytes.
    let is_repeat = |old: &&mut Watch| {
        (old.region, old.role) == (region, role) && command.follows(&old.command)
    };
    if let Some(old) = table.watches.iter_mut().rev().find(is_repeat) {
        old.command = command.clone();
        return;
    }
    if table.watches.len() == MOST_WATCHES {
        table.has_overflowed = true;
        let text =
            format!("only {MOST_WATCHES} transfers were watched at a time, and more were pending");
        return findings::notice(&text, Some(&command.site));
    }
    if IS_FREE_UNSEEN.load(Ordering::Relaxed) {
        let text = "the program's calls of `free` cannot be seen, so memory that was freed too soon \
                    may have been missed";
        findings::notice(text, Some(&command.site));
    }
    // A hash proves nothing of a source that a command or a native kernel may rightly change.
    let is_filled =
        |it: &Watch| it.role == Role::Target && it.region.first_shared(&region).is_some();
    let must_not_change = role == Role::Source
        && !table.may_follow_native_kernel(command)
        && !(kernels_may_write || table.has_overflowed || table.watches.iter().any(is_filled));
    let number = table.transfer_counts.entry(command.site.clone()).or_default();
    *number = number.saturating_add(1);
    // Traps are slow, so they have a budget of time. A call site's first transfers always get some.
    let is_armed = budget::allows_transfer(*number);

    let hash = if must_not_change { hash(&region) } else { None };
    let relies_on_hash = Cell::new(false);
    let mut watch =
        Watch { command: command.clone(), region, role, hash, is_armed, relies_on_hash };
    if !is_armed {
        watch.report_gap(TOO_SLOW);
    } else if Keys::get().is_some() && !budget::CALLERS.timed(|| table.can_tag(&region.bounds())) {
        watch.is_armed = false;
        watch.report_gap(UNPROTECTED);
    }
    let is_armed = watch.is_armed;
    table.watches.push(watch);
    if is_armed {
        table.changed([region.bounds()]);
        GENERATION.fetch_add(1, Ordering::SeqCst);
    } else {
        table.changed([]);
    }
}

/// Tells the user that uses of host memory may have been missed, unless hashes will show any that
/// matter.
pub fn report_gap(text: &str) {
    if is_any_armed() {
        let table = table();
        let mut armed = table.watches.iter().filter(|watch| watch.is_armed);
        if let Some(watch) = armed.find(|watch| !watch.rely_on_hash()) {
            watch.report_gap(text);
        }
    }
}

pub fn note_free_is_unseen() {
    IS_FREE_UNSEEN.store(true, Ordering::Relaxed);
}

/// Notes that one of the program's signal handlers runs with no trapping. The gap is reported
/// later, since the handler may have interrupted the layer, and so this must take no lock.
pub fn note_unwatched_handler() {
    HAS_UNWATCHED_HANDLER.fetch_or(is_any_armed(), Ordering::Relaxed);
}

fn report_unwatched_handler() {
    if HAS_UNWATCHED_HANDLER.swap(false, Ordering::Relaxed) {
        report_gap(
            "a signal handler could not be watched, as on a driver's thread, so its uses of host \
             memory may have been missed",
        );
    }
}

/// Disarms the watches on the pages of `range`, which are about to be put to a use that a
/// protection key would hinder.
pub fn disarm(range: &Range<u64>) {
    if Keys::get().is_some() && is_any_armed() {
        table().disarm(&pages::around(range));
    }
}

/// Keeps protection keys off the thread control block of the calling thread, which has this id.
pub fn exempt_control_block(id: u32) {
    if Keys::get().is_some() {
        // SAFETY: it has no arguments.
        let start = unsafe { libc::pthread_self() };
        // glibc's control block starts at the thread's id, and is shorter than this.
        let (block, mut table) = (pages::around(&(start..start + PAGE_BYTES * 3 / 4)), table());
        table.disarm(&block);
        table.control_blocks.insert(id, block);
    }
}

pub fn forget_control_block(id: u32) {
    table().control_blocks.remove(&id);
}

/// Runs `body`, a function of the program's that is the work of `command`, as a native kernel is.
/// It may rightly use the memory of the transfers that happen after that command.
pub fn run_command(command: &Arc<Node>, body: impl FnOnce()) {
    let mut started = table();
    started.running.push(command.clone());
    let later = started.watches.iter_mut().filter(|it| may_follow(&it.command, command));
    later.for_each(Watch::expect_change);
    drop(started);
    body();
    table().running.retain(|other| other.id != command.id);
}

/// Whether `earlier` happens before `later`, or may yet turn out to. A command is not placed in
/// that order while it waits for an unset user event.
fn may_follow(later: &Node, earlier: &Node) -> bool {
    !later.is_placed() || earlier.happens_before(later)
}

/// Says what the process leaves unchecked as it exits.
pub fn finish() {
    report_unwatched_handler();
    for watch in table().watches.iter().filter(|watch| watch.relies_on_hash.get()) {
        let text = "a write was never known to be complete, so a change in its source may have \
                    been missed";
        findings::notice(text, Some(&watch.command.site));
    }
}

/// Says that a command is going to write `region`, so that a change there proves nothing.
pub fn expect_change(region: &Region) {
    if !is_idle() {
        let mut table = table();
        let watches = table.watches.iter_mut();
        watches
            .filter(|it| it.region.first_shared(region).is_some())
            .for_each(Watch::expect_change);
    }
}

/// Ends the watches of commands that are known to be complete, and reports each source whose hash
/// has changed.
pub fn retire(is_known_complete: impl Fn(&Node) -> bool) {
    if is_idle() {
        return;
    }
    report_unwatched_handler();
    let ended = table().take(|watch| is_known_complete(&watch.command));
    for watch in ended {
        if watch.hash.is_some_and(|before| Some(before) != hash(&watch.region)) {
            report::misuse(&watch, Use::Change, None);
        }
    }
}

/// The program is about to free `range`. Returns whether that is a mistake.
pub fn releasing(range: &Range<u64>, site: impl Fn() -> CallSite) -> bool {
    let freed = table().take_misused(|watch| watch.region.first_within(range).is_some());
    for watch in &freed {
        report::misuse(watch, Use::Free, Some(&site()));
    }
    !freed.is_empty()
}

/// An OpenCL call has read `range` for the program, which is a mistake if a transfer may yet fill
/// it.
pub fn copied(range: &Range<u64>, site: impl Fn() -> CallSite) {
    if !is_idle() {
        let read = table()
            .take_misused(|it| it.role == Role::Target && it.region.first_within(range).is_some());
        read.iter().for_each(|watch| report::misuse(watch, Use::Read, Some(&site())));
    }
}

/// Reports the watches for whose first byte `is_dead` holds, as local variables out of scope.
pub fn check_scopes(is_dead: impl Fn(u64) -> bool, site: impl Fn() -> CallSite) {
    if !is_idle() {
        let dead = table().take(|watch| is_dead(watch.region.start));
        dead.iter().for_each(|watch| report::misuse(watch, Use::Return, Some(&site())));
    }
}

/// Forgets the parent's watches, in a forked child.
pub extern "C" fn forked() {
    COUNT.store(0, Ordering::Relaxed);
    IS_ANY_ARMED.store(false, Ordering::SeqCst);
}

impl Table {
    /// Ends and returns the watches for which `is_used` holds, except those that a running native
    /// kernel may rightly use.
    pub fn take_misused(&mut self, is_used: impl Fn(&Watch) -> bool) -> Vec<Watch> {
        let running = self.running.clone();
        self.take(|watch| {
            is_used(watch) && !running.iter().any(|it| may_follow(&watch.command, it))
        })
    }

    /// Whether `command` may come after a native kernel that is running.
    fn may_follow_native_kernel(&self, command: &Node) -> bool {
        self.running.iter().any(|running| may_follow(command, running))
    }

    /// Whether the pages of `range` may be given a protection key.
    fn can_tag(&self, range: &Range<u64>) -> bool {
        let pages = pages::around(range);
        self.control_blocks.values().all(|block| intersect(block, &pages).is_none())
            && keys::can_tag(range)
    }

    fn disarm(&mut self, pages: &Range<u64>) {
        let mut freed = Vec::new();
        for watch in self.watches.iter_mut().filter(|watch| watch.is_armed) {
            if intersect(&watch.region.bounds(), pages).is_some() {
                watch.is_armed = false;
                watch.report_gap(UNPROTECTED);
                freed.push(watch.region.bounds());
            }
        }
        self.changed(freed);
    }

    fn take(&mut self, mut wanted: impl FnMut(&Watch) -> bool) -> Vec<Watch> {
        let taken: Vec<_> = self.watches.extract_if(.., |watch| wanted(watch)).collect();
        if taken.is_empty() {
            return taken;
        }
        self.changed(taken.iter().filter(|it| it.is_armed).map(|it| it.region.bounds()));
        taken
    }

    /// Publishes a change in the watches, and gives the pages of each range the protection key of
    /// the strictest watch on them.
    fn changed(&self, ranges: impl IntoIterator<Item = Range<u64>>) {
        COUNT.store(self.watches.len(), Ordering::Relaxed);
        IS_ANY_ARMED.store(self.watches.iter().any(|watch| watch.is_armed), Ordering::SeqCst);
        let Some(keys) = Keys::get() else { return };
        for range in ranges {
            budget::CALLERS.timed(|| {
                let pages = pages::around(&range);
                keys.tag(&pages, None);
                // A target's key is the stricter, so it goes on last.
                for role in [Role::Source, Role::Target] {
                    let mut last = None;
                    for watch in self.watches.iter().filter(|it| it.is_armed && it.role == role) {
                        let part = intersect(&pages::around(&watch.region.bounds()), &pages);
                        // Small watches often share a page, which need be tagged only once.
                        if let Some(part) = part
                            && last.as_ref() != Some(&part)
                        {
                            keys.tag(&part, Some(role));
                            last = Some(part);
                        }
                    }
                }
            });
        }
    }
}

impl Watch {
    /// Says that a use may be missed, unless the hash would show any that matters.
    pub fn report_gap(&self, text: &str) {
        if !self.rely_on_hash() {
            findings::notice(text, Some(&self.command.site));
        }
    }

    /// Leaves it to the hash, if that covers every byte. Returns whether it does.
    fn rely_on_hash(&self) -> bool {
        self.relies_on_hash.set(self.hash.is_some() && is_hashed_whole(&self.region));
        self.relies_on_hash.get()
    }

    /// A command may change the bytes, so their hash proves nothing.
    fn expect_change(&mut self) {
        self.hash = None;
        if self.relies_on_hash.get() {
            self.report_gap(TOO_SLOW);
        }
    }
}

fn is_hashed_whole(region: &Region) -> bool {
    region.bytes() <= HASHED_BYTES && region.row_count() <= HASHED_PIECES
}

/// A hash of the bytes, or of evenly spaced samples of a large region. `None` if they cannot be
/// read.
fn hash(region: &Region) -> Option<u64> {
    let (rows, width) = (region.row_count(), region.width);
    let size = width.min(HASHED_BYTES / HASHED_PIECES);
    let sample = |index: u64| {
        let spread = |span: u64| span * index / (HASHED_PIECES - 1);
        let start = region.row(spread(rows - 1)).start + spread(width - size);
        start..start + size
    };
    let bytes = if is_hashed_whole(region) {
        pages::read((0..rows).map(|row| region.row(row)))
    } else {
        pages::read((0..HASHED_PIECES).map(sample))
    };
    Some(foldhash::quality::FixedState::default().hash_one(bytes?))
}
