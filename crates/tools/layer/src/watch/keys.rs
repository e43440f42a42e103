//! Memory protection keys (x86's PKU), with which a page is closed to some threads only.
//!
//! A page is *tagged* with a key by `pkey_mprotect`, and each thread's `PKRU` register says which
//! keys are *closed* to it. The layer, which `sluice check` preloads to catch uses of an unfinished
//! transfer's host memory, takes two keys: one bars writes, for memory that a transfer reads, and
//! one bars all access, for memory that a transfer fills.
//!
//! Plain page protection would not do for an array that shares its page. It would also stop the
//! driver's threads, and fail their system calls on whatever lies beside the array.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, OnceLock};

use sluice_os::{activity, mappings};

use super::Role;
use crate::linux::dispatch;
use crate::linux::pages::{self, PAGE_BYTES};
use crate::linux::signals::frame::Context;

/// Set in the environment, it has the layer do without keys, as it must on some machines.
const WITHOUT_KEYS: &str = "SLUICE_LAYER_WITHOUT_KEYS";

/// The number of `PKRU` among the components that `xsave` stores.
const STATE_COMPONENT: u32 = 9;
/// Where the saved state says which components it holds.
const STATE_HEADER: usize = 512;

pub struct Keys {
    /// The key for the sources of transfers. When it is closed, its pages may only be read.
    source: u32,
    /// The key for their targets. When it is closed, its pages may not be touched.
    target: u32,
    /// The offset of `PKRU` in the state that a signal's frame holds.
    saved_at: usize,
}

static KEYS: OnceLock<Option<Keys>> = OnceLock::new();
/// Both keys' bits in `PKRU`, or 0 with no keys. It is for code that must not use the stack.
pub static REGISTER_BITS: AtomicU32 = AtomicU32::new(0);
/// Those of the bits that are set while the keys are closed.
pub static CLOSED_BITS: AtomicU32 = AtomicU32::new(0);

impl Keys {
    /// Takes two keys, if the machine has them. It must come before the process has a second
    /// thread, since only this one and those that it starts have them open.
    pub fn acquire() {
        // SAFETY: these only allocate a key, and advise on no memory.
        KEYS.get_or_init(|| unsafe {
            // `can_tag` needs this advice, which came with Linux 5.14.
            let has_populate =
                libc::madvise(std::ptr::null_mut(), 0, libc::MADV_POPULATE_WRITE) == 0;
            // Without syscall user dispatch, a system call on a closed page would fail with
            // `EFAULT`.
            let is_possible =
                dispatch::is_available() && has_populate && activity::thread_count() == 1;
            if !is_possible || std::env::var_os(WITHOUT_KEYS).is_some() {
                return None;
            }
            let new_key = || u32::try_from(libc::syscall(libc::SYS_pkey_alloc, 0u64, 0u64)).ok();
            let (source, target) = (new_key()?, new_key()?);
            let saved_at = std::arch::x86_64::__cpuid_count(0xD, STATE_COMPONENT).ebx as usize;
            REGISTER_BITS.store(3 << (2 * source) | 3 << (2 * target), Ordering::Relaxed);
            // Each key has two bits: one bars all access, and the other bars writes.
            CLOSED_BITS.store(2 << (2 * source) | 1 << (2 * target), Ordering::Relaxed);
            Some(Self { source, target, saved_at })
        });
    }

    pub fn get() -> Option<&'static Self> {
        KEYS.get()?.as_ref()
    }

    /// Whether a fault with this key is the layer's doing. Linux looks the key up after the fault,
    /// when another thread may have taken it off the page.
    pub fn owns(&self, key: u32) -> bool {
        [0, self.source, self.target].contains(&key)
    }

    /// Tags whole pages, for which [`can_tag`] holds, with the key for a role. `None` gives them
    /// back the default key, 0.
    pub(super) fn tag(&self, pages: &Range<u64>, role: Option<Role>) {
        // The compiler puts code on the stack for a nested function whose address is taken.
        static IS_STACK_EXECUTABLE: LazyLock<bool> = LazyLock::new(mappings::is_stack_executable);
        let key = match role {
            None => 0,
            Some(Role::Source) => self.source,
            Some(Role::Target) => self.target,
        };
        let execute = if *IS_STACK_EXECUTABLE { libc::PROT_EXEC } else { 0 };
        let access = libc::PROT_READ | libc::PROT_WRITE | execute;
        // SAFETY: the pages keep their access, and the signal handler deals with the key.
        unsafe {
            libc::syscall(
                libc::SYS_pkey_mprotect,
                pages.start,
                pages.end - pages.start,
                access,
                key,
            )
        };
    }

    /// Closes or opens the tagged pages for the code that a signal has interrupted.
    pub fn set_on_return(&self, context: &mut Context, is_closed: bool) {
        let state = context.extended.cast::<u8>();
        // SAFETY: where there are keys, the system saves the whole state, aligned, in this format.
        let (present, register) = unsafe {
            (&mut *state.add(STATE_HEADER).cast::<u64>(), &mut *state.add(self.saved_at).cast())
        };
        let saved = if *present & 1 << STATE_COMPONENT == 0 { 0 } else { *register };
        let closed = if is_closed { CLOSED_BITS.load(Ordering::Relaxed) } else { 0 };
        *register = saved & !REGISTER_BITS.load(Ordering::Relaxed) | closed;
        *present |= 1 << STATE_COMPONENT;
    }
}

/// Whether `range` is ordinary writable memory.
pub(super) fn can_tag(range: &Range<u64>) -> bool {
    let pages = pages::around(range);
    // SAFETY: it only makes a page present, and fails if that cannot be written.
    let is_writable = |page: u64| unsafe {
        libc::madvise(page as _, PAGE_BYTES as usize, libc::MADV_POPULATE_WRITE) == 0
    };
    is_writable(pages.start) && is_writable(pages.end - PAGE_BYTES)
}
