//! Signal chaining: keeps the program's signal actions, and puts the layer's handler in front of
//! them.
//!
//! Linux starts a handler with every protection key closed, and perhaps on a stack whose pages the
//! layer has tagged with one. So each of the program's handlers is reached through the layer's,
//! which opens the keys first. The layer's handler also takes the [`TRAPS`], the signals by which
//! it watches memory.
//!
//! Invariant: where the kernel has the layer's handler, `KEPT` has what the program asked for.
//! Every signal is blocked while its lock is held, so a handler may take that.
//!
//! The *layer* is the library that `sluice check` preloads into the program. The `TRAPS` are
//! `SIGSEGV`, `SIGSYS` and `SIGTRAP`, and `only(signal)` is the mask of one signal.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use libc::{SA_ONSTACK, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN};

use super::{MASK_BYTES, Mask, TRAPS, only, system_call};

const LAST_SIGNAL: i32 = 64;
const SA_RESTORER: u64 = 0x0400_0000;

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    flags: u64,
    /// The code to which the handler returns.
    pub restorer: u64,
    pub mask: Mask,
}

/// The four words of the program's [`Action`] for each signal.
static KEPT: [[AtomicU64; 4]; LAST_SIGNAL as usize] =
    [const { [const { AtomicU64::new(0) }; 4] }; LAST_SIGNAL as usize];
static IS_LOCKED: AtomicBool = AtomicBool::new(false);
/// The process whose actions those are, or 0. A child of `vfork` shares this memory, but the kernel
/// gives it actions of its own, so it must not change `KEPT`.
static OWNER: AtomicU32 = AtomicU32::new(0);
static OWN_HANDLER: AtomicU64 = AtomicU64::new(0);
/// The C library's restorer, which debuggers and unwinders know.
static RESTORER: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    /// The C library's own, which the layer does not replace.
    #[link_name = "__sigaction"]
    pub fn library_sigaction(
        signal: i32,
        new: *const libc::sigaction,
        old: *mut libc::sigaction,
    ) -> i32;
}

impl Action {
    pub fn has(&self, flag: i32) -> bool {
        self.flags & bits(flag) != 0
    }

    pub fn is_handled(&self) -> bool {
        ![SIG_DFL, SIG_IGN].contains(&(self.handler as usize))
    }

    pub fn from_library(action: &libc::sigaction) -> Self {
        Self {
            handler: action.sa_sigaction as u64,
            flags: bits(action.sa_flags) | SA_RESTORER,
            restorer: RESTORER.load(Relaxed),
            // SAFETY: the library's set begins with the kernel's.
            mask: unsafe { (&raw const action.sa_mask).cast::<Mask>().read() },
        }
    }

    pub fn to_library(self) -> libc::sigaction {
        // SAFETY: zeros are valid for an action, whose set begins with the kernel's. The restorer
        // is null or a function.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (self.handler as usize, self.flags as i32);
            action.sa_restorer = std::mem::transmute::<u64, Option<extern "C" fn()>>(self.restorer);
            (&raw mut action.sa_mask).cast::<Mask>().write(self.mask);
            action
        }
    }
}

fn bits(flags: i32) -> u64 {
    u64::from(flags as u32)
}

/// Whether [`take_over`] has been called.
pub fn is_taken_over() -> bool {
    OWNER.load(Acquire) != 0
}

/// Puts `handler` in front of every action that needs it and does not have it yet, since the C
/// library sets some by ways that the layer cannot see. Every signal must be blocked.
pub fn take_over(handler: u64) {
    if !is_taken_over() {
        // Setting any action through the C library shows the address of its restorer.
        // SAFETY: zeros are valid for an action, and the second call sets what the first one got.
        unsafe {
            let mut action = std::mem::zeroed();
            library_sigaction(libc::SIGSYS, std::ptr::null(), &mut action);
            library_sigaction(libc::SIGSYS, &action, std::ptr::null_mut());
        }
        RESTORER.store(in_kernel(libc::SIGSYS, None).unwrap_or_default().restorer, Relaxed);
        OWN_HANDLER.store(handler, Relaxed);
        OWNER.store(std::process::id(), Release);
    }
    locked(|| {
        for signal in 1..=LAST_SIGNAL {
            let action = in_kernel(signal, None).unwrap_or_default();
            if action.handler != handler && needs_own_handler(signal, &action) {
                let _ = keep(signal, action);
            }
        }
    });
}

/// Does what `rt_sigaction` does, as far as the program can tell. Returns the old action, or a
/// negated error number. Every signal must be blocked.
pub fn exchange(signal: i32, new: Option<Action>) -> Result<Action, i64> {
    let own_handler = OWN_HANDLER.load(Relaxed);
    let change = |may_keep: bool| {
        let actual = in_kernel(signal, None)?;
        let old = if actual.handler == own_handler { kept(signal) } else { actual };
        match new {
            // The program puts back an action that it read without the layer's knowledge.
            Some(new) if new.handler == own_handler && may_keep => keep(signal, kept(signal)),
            Some(new) if needs_own_handler(signal, &new) && may_keep => keep(signal, new),
            new => in_kernel(signal, new).map(drop),
        }?;
        Ok(old)
    };
    if is_owner() { locked(|| change(true)) } else { change(false) }
}

/// The program's action for a signal that has reached the layer's handler, and is to be passed on.
pub fn for_delivery(signal: i32) -> Action {
    let action = if is_owner() { locked(|| kept(signal)) } else { kept(signal) };
    if action.has(SA_RESETHAND) && action.is_handled() && only(signal) & TRAPS != 0 {
        let _ = exchange(signal, Some(Action { handler: SIG_DFL as u64, ..action }));
    }
    action
}

/// Whether the program has a handler for `signal`, which must be one of the [`TRAPS`].
pub fn is_caught(signal: i32) -> bool {
    debug_assert!(only(signal) & TRAPS != 0);
    kept(signal).is_handled()
}

/// Takes the layer's handler away from a signal that is to end the process.
pub fn restore_default(signal: i32) {
    let _ = in_kernel(signal, Some(Action::default()));
}

/// Makes the actions those of a forked child.
pub fn forked() {
    if is_taken_over() {
        IS_LOCKED.store(false, Relaxed);
        OWNER.store(std::process::id(), Release);
    }
}

fn is_owner() -> bool {
    OWNER.load(Acquire) == std::process::id()
}

fn needs_own_handler(signal: i32, action: &Action) -> bool {
    action.is_handled() || only(signal) & TRAPS != 0
}

/// Gives the kernel the layer's handler for `signal`, and keeps `action` as the program's.
fn keep(signal: i32, action: Action) -> Result<(), i64> {
    let mut flags = action.flags | bits(SA_SIGINFO | SA_ONSTACK) | SA_RESTORER;
    if only(signal) & TRAPS != 0 {
        flags &= !bits(SA_RESETHAND);
    }
    if !action.is_handled() {
        flags |= bits(SA_RESTART);
    }
    let (handler, restorer) = (OWN_HANDLER.load(Relaxed), RESTORER.load(Relaxed));
    in_kernel(signal, Some(Action { handler, flags, restorer, mask: !0 }))?;
    let words = [action.handler, action.flags, action.restorer, action.mask];
    for (place, word) in KEPT[signal as usize - 1].iter().zip(words) {
        place.store(word, Relaxed);
    }
    Ok(())
}

fn kept(signal: i32) -> Action {
    let [handler, flags, restorer, mask] = &KEPT[signal as usize - 1];
    Action {
        handler: handler.load(Relaxed),
        flags: flags.load(Relaxed),
        restorer: restorer.load(Relaxed),
        mask: mask.load(Relaxed),
    }
}

/// Calls the real `rt_sigaction`, and returns the old action.
fn in_kernel(signal: i32, new: Option<Action>) -> Result<Action, i64> {
    let mut old = Action::default();
    let new = new.as_ref().map_or(0, |new| &raw const *new as u64);
    let arguments = [signal as u64, new, &raw mut old as u64, MASK_BYTES];
    // SAFETY: it reads one action, unless that is null, and fills the other.
    match unsafe { system_call(libc::SYS_rt_sigaction, arguments) } {
        0 => Ok(old),
        error => Err(error),
    }
}

/// Runs `body` under a spin lock. It is not a `Mutex`, which a forked child could not take from a
/// thread that it lacks.
fn locked<R>(body: impl FnOnce() -> R) -> R {
    while IS_LOCKED.swap(true, Acquire) {
        crate::linux::process::yield_now();
    }
    let result = body();
    IS_LOCKED.store(false, Release);
    result
}
