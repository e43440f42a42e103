//! Captures call stacks, to say where in the program something happened.
//!
//! Native stacks are walked by the C++ ABI's unwinder, and Python's come from its interpreter.
//! Unwinding is slow, so each thread caches its recent stacks, and reuses one if the same return
//! addresses are still at the same places on the stack.
//!
//! The *layer* is the library that `sluice check` and `sluice trace` put between a program and its
//! OpenCL driver. Its own frames are left out of each stack. A `Module` is a loaded executable or
//! shared library.

mod python;

use std::cell::RefCell;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use sluice_os::modules::Module;
use sluice_record::check::{Frame, Place, ScriptLine};

/// The most frames that are kept.
const DEPTH: usize = 24;
/// How many stacks each thread caches.
const RECENT: usize = 16;

/// A call stack, the innermost frame first. The `sluice` command turns its addresses into lines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CallSite {
    Native(Arc<[u64]>),
    Script(Arc<[ScriptLine]>),
}

/// One thread's cache of call stacks, the newest first.
#[derive(Default)]
pub struct RecentSites(RefCell<Vec<Recent>>);

struct Recent {
    /// Where the program's stack pointer was at the call, and where the layer's was as it unwound.
    marker: (u64, usize),
    frames: Vec<Return>,
    site: CallSite,
}

/// A return address, and where on the stack it was.
#[derive(Clone, Copy)]
struct Return {
    address: u64,
    slot: *const u64,
    /// Whether a signal came here, so that `address` is that of an instruction not yet run.
    is_interrupted: bool,
}

impl CallSite {
    /// Where the program called the layer from, with its stack pointer at `entered_at`. No lock may
    /// be held, since Python's is taken.
    #[inline(never)]
    pub fn of_call(sites: &RecentSites, entered_at: u64) -> Self {
        if let Some(lines) = python::stack(DEPTH) {
            return Self::Script(lines.into());
        }
        let mut recent = sites.0.borrow_mut();
        let marker = (entered_at, (&raw const sites).addr());
        // SAFETY: the slot is on this thread's stack, above a frame that is where it was before.
        let is_same = |frame: &Return| unsafe { frame.slot.read_volatile() } == frame.address;
        if let Some(found) =
            recent.iter().find(|it| it.marker == marker && it.frames.iter().all(is_same))
        {
            return found.site.clone();
        }
        let frames = unwind();
        let site = Self::of_frames(&frames, false);
        if !frames.iter().any(|frame| frame.is_interrupted) {
            recent.truncate(RECENT - 1);
            recent.insert(0, Recent { marker, frames, site: site.clone() });
        }
        site
    }

    /// Where the signal that is being handled came: before an instruction, or just after one.
    pub fn of_signal(is_after: bool) -> Self {
        if let Some(lines) = python::stack(DEPTH) {
            return Self::Script(lines.into());
        }
        let frames = unwind();
        let first = frames.iter().position(|frame| frame.is_interrupted).unwrap_or(0);
        Self::of_frames(&frames[first..], is_after)
    }

    fn of_frames(frames: &[Return], is_after: bool) -> Self {
        let own = Module::own().map(|module| module.addresses).unwrap_or_default();
        // A return address is just past its call, which may be on an earlier line of the source.
        let within = |it: &Return| it.address - u64::from(is_after || !it.is_interrupted);
        Self::Native(frames.iter().map(within).filter(|address| !own.contains(address)).collect())
    }

    /// The stack as a report gives it, with each address relative to its executable or library.
    pub fn place(&self) -> Place {
        let native = |&address: &u64| {
            // SAFETY: the module is used only here. The program is trusted not to unload, on
            // another thread at this moment, a library that has called OpenCL.
            let module = unsafe { Module::at(address) }?;
            Some(Frame::Native { module: module.path().into(), address: address - module.bias })
        };
        Place::Host(match self {
            Self::Native(addresses) => addresses.iter().filter_map(native).collect(),
            Self::Script(lines) => lines.iter().cloned().map(Frame::Script).collect(),
        })
    }
}

/// Whether this thread's stack has a frame of a library whose file name passes `test`.
pub fn is_called_from(test: impl Fn(&[u8]) -> bool) -> bool {
    // SAFETY: a library stays loaded while a function of its own is waiting for this one to return.
    let module_of = |frame: Return| unsafe { Module::at(frame.address) };
    unwind().into_iter().filter_map(module_of).any(|module| test(module.file_name()))
}

/// From the lowest to the highest stack pointer of the program's live frames that lie in `stack`.
pub fn frames_within(stack: &Range<u64>) -> Option<Range<u64>> {
    let mut found: Option<Range<u64>> = None;
    walk(&mut |frame| {
        let top = frame.slot.wrapping_add(1) as u64;
        if stack.contains(&top) && !is_own(frame.address) {
            found = Some(found.take().map_or(top..top, |it| it.start.min(top)..it.end.max(top)));
        }
        true
    });
    found
}

/// The start of the function that holds `address`, by the tables for unwinding, or else 0.
pub fn function_around(address: u64) -> u64 {
    // SAFETY: it only looks the address up. It expects one that follows a call.
    unsafe { _Unwind_FindEnclosingFunction(address + 1) }
}

// The C++ ABI's unwinder, which takes no lock and allocates nothing.
unsafe extern "C" {
    fn _Unwind_Backtrace(each: EachFrame, data: *mut c_void) -> i32;
    fn _Unwind_GetIPInfo(frame: *mut c_void, is_interrupted: &mut i32) -> u64;
    fn _Unwind_GetCFA(frame: *mut c_void) -> *const u64;
    fn _Unwind_FindEnclosingFunction(address: u64) -> u64;
}
type EachFrame = unsafe extern "C" fn(*mut c_void, *mut c_void) -> i32;

/// The stack, from the innermost frame that is not the layer's.
fn unwind() -> Vec<Return> {
    let mut frames = Vec::new();
    walk(&mut |frame| {
        if !(frames.is_empty() && is_own(frame.address)) {
            frames.push(frame);
        }
        frames.len() < DEPTH
    });
    frames
}

/// Shows `visit` each frame, from the innermost, for as long as it returns true.
fn walk(mut visit: &mut dyn FnMut(Return) -> bool) {
    const GO_ON: i32 = 0;
    const STOP: i32 = 5;
    unsafe extern "C" fn each(frame: *mut c_void, visit: *mut c_void) -> i32 {
        // SAFETY: it is the closure below, which nothing else uses meanwhile.
        let (visit, mut flag) =
            (unsafe { &mut *visit.cast::<&mut dyn FnMut(Return) -> bool>() }, 0);
        // SAFETY: the unwinder lends the frame for this call.
        let (address, top) =
            unsafe { (_Unwind_GetIPInfo(frame, &mut flag), _Unwind_GetCFA(frame)) };
        let frame = Return { address, slot: top.wrapping_sub(1), is_interrupted: flag != 0 };
        if address == 0 || visit(frame) { GO_ON } else { STOP }
    }
    // SAFETY: `each` has the type that it expects.
    unsafe { _Unwind_Backtrace(each, (&raw mut visit).cast()) };
}

fn is_own(address: u64) -> bool {
    Module::own().is_some_and(|own| own.addresses.contains(&address))
}
