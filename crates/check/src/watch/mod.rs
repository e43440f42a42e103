//! Watches the host memory of non-blocking transfers, until each is known to be complete.
//!
//! The driver always gets the program's own pointer, and its threads are never hindered. Three
//! things notice a use that comes too soon:
//!
//! - each of the program's threads has a `Sight`, which traps its instructions and system calls;
//! - the layer's `free` and its kin ask [`releasing`];
//! - a write's source is hashed at the call, and again when it is known to be complete.
//!
//! Invariant: a thread is not being watched while it holds the table's lock, and it then takes no
//! lock but that of the findings. So a signal handler may take it.

pub mod budget;
pub mod keys;
pub mod report;

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

pub use keys::Keys;
use report::Use;

use crate::host::pages;
use crate::host::process::PerProcess;
use crate::host::site::Site;
use crate::order::Node;
use crate::region::{Region, intersect};
use crate::{Map, findings, lock};

const MOST_WATCHES: usize = 1024;
/// A source is hashed whole up to this size. A larger one is sampled, in this many pieces.
const HASHED_BYTES: u64 = 64 << 10;
const HASHED_PIECES: u64 = 256;

/// How many watches there are, so that most calls need no lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The command reads the bytes, so the program may read them too.
    Source,
    /// The command fills them.
    Target,
}

pub struct Watch {
    command: Arc<Node>,
    pub region: Region,
    pub role: Role,
    /// The hash of a source that no command is going to change.
    pub digest: Option<u64>,
    /// Whether threads look out for it.
    pub is_guarded: bool,
}

#[derive(Default)]
pub struct Table {
    pub watches: Vec<Watch>,
    /// How many transfers each site has made.
    turns: Map<Site, u32>,
    /// Once a target has gone unrecorded, a change in a source may be a command's doing.
    has_overflowed: bool,
}

pub fn table() -> MutexGuard<'static, Table> {
    static TABLE: PerProcess<Mutex<Table>> = PerProcess::new();
    lock(TABLE.get())
}

pub fn is_idle() -> bool {
    COUNT.load(Ordering::Relaxed) == 0
}

/// Starts to watch `region`. `is_shared` says that kernels may write it.
pub fn add(command: &Arc<Node>, region: Region, role: Role, is_shared: bool) {
    let mut table = table();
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
    let is_filled =
        |it: &Watch| it.role == Role::Target && it.region.first_shared(&region).is_some();
    let is_steady = role == Role::Source
        && !(is_shared || table.has_overflowed || table.watches.iter().any(is_filled));
    let turn = table.turns.entry(command.site.clone()).or_default();
    *turn = turn.saturating_add(1);
    let is_guarded = budget::allows_transfer(*turn);

    let digest = is_steady.then(|| digest(&region)).flatten();
    let mut watch = Watch { command: command.clone(), region, role, digest, is_guarded };
    if !is_guarded {
        watch.say_unwatched(TOO_SLOW);
    } else if Keys::get().is_some() && !budget::timed(|| keys::can_tag(&region.bounds())) {
        watch.is_guarded = false;
        watch.say_unwatched(
            "some host memory cannot be protected, so uses of it may have been missed",
        );
    }
    let tagged = watch.is_guarded.then(|| region.bounds());
    table.watches.push(watch);
    table.changed(tagged);
}

pub const TOO_SLOW: &str =
    "watching some host memory took too long, so uses of it may have been missed";

/// Says that a command is going to write `region`, so that a change there proves nothing.
pub fn expect_change(region: &Region) {
    if !is_idle() {
        let mut table = table();
        let watches = table.watches.iter_mut();
        watches
            .filter(|it| it.region.first_shared(region).is_some())
            .for_each(|it| it.digest = None);
    }
}

/// Ends the watches of commands that are now known to be complete.
pub fn retire(is_known: impl Fn(&Node) -> bool) {
    if is_idle() {
        return;
    }
    let ended = table().take(|watch| is_known(&watch.command));
    for watch in ended {
        if watch.digest.is_some_and(|before| Some(before) != digest(&watch.region)) {
            report::misuse(&watch, Use::Change, None);
        }
    }
}

/// Tells that the program is about to free `range`. Returns whether that is a mistake.
pub fn releasing(range: &Range<u64>, site: impl Fn() -> Site) -> bool {
    let freed = table().take(|watch| watch.region.first_within(range).is_some());
    for watch in &freed {
        report::misuse(watch, Use::Free, Some(&site()));
    }
    !freed.is_empty()
}

/// Tells that an OpenCL call has read `range` for the program.
pub fn copied(range: &Range<u64>, site: impl Fn() -> Site) {
    if !is_idle() {
        let read =
            table().take(|it| it.role == Role::Target && it.region.first_within(range).is_some());
        read.iter().for_each(|watch| report::misuse(watch, Use::Read, Some(&site())));
    }
}

/// Forgets the parent's watches, in a forked child.
pub extern "C" fn forked() {
    COUNT.store(0, Ordering::Relaxed);
}

impl Table {
    pub fn take(&mut self, mut wanted: impl FnMut(&Watch) -> bool) -> Vec<Watch> {
        let taken: Vec<_> = self.watches.extract_if(.., |watch| wanted(watch)).collect();
        self.changed(taken.iter().filter(|it| it.is_guarded).map(|it| it.region.bounds()));
        taken
    }

    /// Gives the pages of each range the key of the strictest watch on them.
    fn changed(&self, ranges: impl IntoIterator<Item = Range<u64>>) {
        COUNT.store(self.watches.len(), Ordering::Relaxed);
        let Some(keys) = Keys::get() else { return };
        for range in ranges {
            budget::timed(|| {
                let pages = pages::around(&range);
                keys.tag(&pages, None);
                for role in [Role::Source, Role::Target] {
                    let same = self.watches.iter().filter(|it| it.is_guarded && it.role == role);
                    let parts = same
                        .filter_map(|it| intersect(&pages::around(&it.region.bounds()), &pages));
                    let mut last = None;
                    for part in
                        parts.filter(|part| last.replace(part.clone()).as_ref() != Some(part))
                    {
                        keys.tag(&part, Some(role));
                    }
                }
            });
        }
    }
}

impl Watch {
    /// Says that a use may be missed, unless the hash would show any that matters.
    pub fn say_unwatched(&self, text: &str) {
        let is_hashed_whole =
            self.region.bytes() <= HASHED_BYTES && self.region.row_count() <= HASHED_PIECES;
        if self.digest.is_none() || !is_hashed_whole {
            findings::notice(text, Some(&self.command.site));
        }
    }
}

/// A hash of the bytes, or of pieces from the first to the last. `None` if they are not there.
fn digest(region: &Region) -> Option<u64> {
    let (rows, width) = (region.row_count(), region.width);
    let is_small = region.bytes() <= HASHED_BYTES && rows <= HASHED_PIECES;
    let size = width.min(HASHED_BYTES / HASHED_PIECES);
    let sample = |index: u64| {
        let spread = |span: u64| span * index / (HASHED_PIECES - 1);
        let start = region.row(spread(rows - 1)).start + spread(width - size);
        start..start + size
    };
    let bytes = match is_small {
        true => pages::read((0..rows).map(|row| region.row(row))),
        false => pages::read((0..HASHED_PIECES).map(sample)),
    };
    Some(foldhash::quality::FixedState::default().hash_one(bytes?))
}
