//! Hardware breakpoints, in x86's four debug registers, set through `perf_event_open`.
//!
//! `sluice check` uses them to catch a program that touches a transfer's host memory too soon. They
//! cost nothing until one is hit, but each covers only a word. So a thread uses them only once it
//! has run out of time for trapping every access to its *watches*: the host memory that unfinished
//! transfers read (their *sources*) or fill (their *targets*).

use std::ops::Range;

use crate::linux::pages::PAGE_BYTES;
use crate::watch::{Role, Watch};

const REGISTERS: usize = 4;

/// Linux's `struct perf_event_attr`, of which only some fields matter here.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    formats: [u64; 2],
    flags: u64,
    wakeup_events: u32,
    access: u32,
    address: u64,
    length: u64,
    rest: [u64; 7],
}

/// `PERF_TYPE_BREAKPOINT`.
const BREAKPOINT: u32 = 5;
/// `exclude_kernel`, `exclude_hv`, `remove_on_exec` and `sigtrap`.
const FLAGS: u64 = 1 << 5 | 1 << 6 | 1 << 36 | 1 << 37;
const ON_WRITE: u32 = 2;
const ON_ANY_ACCESS: u32 = 3;
const ON_EXECUTION: u32 = 4;
const CLOSE_ON_EXEC: u64 = 8;

/// One breakpoint, which stays set while a page of its perf event is mapped at this address.
/// Keeping the descriptor instead would take a number that the program may count on, or close.
pub struct Breakpoint(i64);

impl Drop for Breakpoint {
    fn drop(&mut self) {
        // SAFETY: the page is its own, and nothing reads it.
        unsafe { libc::syscall(libc::SYS_munmap, self.0, PAGE_BYTES) };
    }
}

/// Sets breakpoints for this thread: on `instruction`, on the first and last words of the newest
/// watches, and then on the words between. Each raises `SIGTRAP` until it is dropped. Calls
/// `uncovered` for each watch that they do not cover whole.
pub(super) fn set(
    instruction: Option<u64>,
    watches: &[Watch],
    mut uncovered: impl FnMut(&Watch),
) -> Vec<Breakpoint> {
    // Some sources are hashed when their transfer is enqueued and again when it is complete. Those
    // go last, since a change in one will show in its hash anyway.
    let mut watches: Vec<_> = watches.iter().rev().map(|watch| (watch, 0)).collect();
    watches.sort_by_key(|(watch, _)| watch.hash.is_some());
    // Linux takes an instruction to be a word long.
    let on_code = |at: u64| open(&(at..at + size_of::<u64>() as u64), ON_EXECUTION);
    let mut set = Vec::from_iter(instruction.and_then(on_code));
    for rank in 0..REGISTERS {
        for (watch, covered) in watches.iter_mut().take(REGISTERS) {
            if set.len() < REGISTERS
                && let Some(word) = words(watch).into_iter().nth(rank)
                && let Some(breakpoint) =
                    open(&word, if watch.role == Role::Source { ON_WRITE } else { ON_ANY_ACCESS })
            {
                *covered += word.end - word.start;
                set.push(breakpoint);
            }
        }
    }
    watches
        .iter()
        .filter(|(watch, covered)| *covered < watch.region.bytes())
        .for_each(|it| uncovered(it.0));
    set
}

/// A few aligned pieces of a watch, the likeliest to be touched first: its first word, its last,
/// and then those after the first.
fn words(Watch { region, .. }: &Watch) -> Vec<Range<u64>> {
    let size = |edge: u64, room: u64| {
        [8, 4, 2].into_iter().find(|&it| edge.is_multiple_of(it) && it <= room).unwrap_or(1)
    };
    let (mut first, last) = (region.row(0), region.row(region.row_count() - 1));
    let end = last.end - size(last.end, region.width)..last.end;
    first.end = first.end.min(end.start);
    let mut words = Vec::new();
    while !first.is_empty() && words.len() < REGISTERS - 1 {
        let start = first.start;
        first.start += size(start, first.end - start);
        words.push(start..first.start);
    }
    words.insert(words.len().min(1), end);
    words
}

/// Sets one breakpoint, for this kind of `access` to `word`.
fn open(word: &Range<u64>, access: u32) -> Option<Breakpoint> {
    let attributes = Attributes {
        kind: BREAKPOINT,
        size: size_of::<Attributes>() as u32,
        sample_period: 1,
        flags: FLAGS,
        access,
        address: word.start,
        length: word.end - word.start,
        ..Attributes::default()
    };
    let (this_thread, any_processor, no_group) = (0, -1, -1);
    // SAFETY: it only reads the attributes, and the descriptor and the mapping are new.
    unsafe {
        let call = libc::SYS_perf_event_open;
        let opened =
            libc::syscall(call, &attributes, this_thread, any_processor, no_group, CLOSE_ON_EXEC);
        if opened < 0 {
            return None;
        }
        let (access, sharing) = (libc::PROT_READ, libc::MAP_SHARED);
        let page = libc::syscall(libc::SYS_mmap, 0u64, PAGE_BYTES, access, sharing, opened, 0u64);
        libc::syscall(libc::SYS_close, opened);
        (page != -1).then(|| Breakpoint(page))
    }
}
