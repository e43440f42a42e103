//! Protection keys, with which a page is closed to some threads only.
//!
//! Plain page protection would not do for an array that shares its page. It would also stop the
//! driver's threads, and fail their system calls on whatever lies beside the array.

use std::arch::asm;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use super::Role;
use crate::host::pages::{self, PAGE_BYTES};
use crate::region::intersect;

/// Set in the environment, it has the layer do without keys, as it must on some machines.
const WITHOUT_KEYS: &str = "SLUICE_LAYER_WITHOUT_KEYS";

const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;
/// The number of the keys' register among the processor's saved state.
const STATE_COMPONENT: u32 = 9;
/// Where the saved state says which components it holds.
const STATE_HEADER: usize = 512;

pub struct Keys {
    /// Its pages may be read by a thread that is being watched.
    source: u32,
    /// Its pages may not be touched.
    target: u32,
    /// Where a signal's saved state has the register.
    saved_at: usize,
}

static KEYS: OnceLock<Option<Keys>> = OnceLock::new();

impl Keys {
    /// Takes two keys, if the machine has them. It must come before the process has a second
    /// thread, since only this one and those that it starts have them open.
    pub fn acquire() {
        // SAFETY: these only allocate a key, and switch off what is off already.
        KEYS.get_or_init(|| unsafe {
            let has_dispatch =
                libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, 0u64, 0u64, 0u64, 0u64) == 0;
            let has_probe = libc::madvise(std::ptr::null_mut(), 0, libc::MADV_POPULATE_WRITE) == 0;
            (has_dispatch && has_probe && std::env::var_os(WITHOUT_KEYS).is_none()).then_some(())?;
            let new_key = || u32::try_from(libc::syscall(libc::SYS_pkey_alloc, 0u64, 0u64)).ok();
            let (source, target) = (new_key()?, new_key()?);
            let saved_at = std::arch::x86_64::__cpuid_count(0xD, STATE_COMPONENT).ebx as usize;
            Some(Self { source, target, saved_at })
        });
    }

    pub fn get() -> Option<&'static Self> {
        KEYS.get()?.as_ref()
    }

    pub fn owns(&self, key: u32) -> bool {
        key == self.source || key == self.target
    }

    /// Gives whole pages, for which [`can_tag`] holds, the key for a role or else none.
    pub(super) fn tag(&self, pages: &Range<u64>, role: Option<Role>) {
        // The compiler puts code on the stack for a nested function whose address is taken.
        static RUNS_STACKS: LazyLock<bool> = LazyLock::new(|| {
            pages::permissions(|_, line| line.ends_with("[stack]"))
                .is_some_and(|it| it.contains('x'))
        });
        let key =
            role.map_or(0, |role| if role == Role::Source { self.source } else { self.target });
        let access =
            libc::PROT_READ | libc::PROT_WRITE | if *RUNS_STACKS { libc::PROT_EXEC } else { 0 };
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

    /// The register's new value. Each key has two bits: one bars all access, and one bars writes.
    fn adjusted(&self, register: u32, is_closed: bool) -> u32 {
        let open = register & !(3 << (2 * self.source) | 3 << (2 * self.target));
        if is_closed { open | 2 << (2 * self.source) | 1 << (2 * self.target) } else { open }
    }

    /// Closes or opens the tagged pages for this thread.
    pub fn set(&self, is_closed: bool) {
        let register: u32;
        // SAFETY: the processor has keys, and only the layer's own change.
        unsafe {
            asm!("rdpkru", in("ecx") 0, out("eax") register, out("edx") _, options(nomem, nostack));
            let register = self.adjusted(register, is_closed);
            asm!("wrpkru", in("eax") register, in("ecx") 0, in("edx") 0, options(nostack));
        }
    }

    /// The same for the code that a signal has interrupted.
    pub fn set_on_return(&self, context: &mut libc::ucontext_t, is_closed: bool) {
        let state = context.uc_mcontext.fpregs.cast::<u8>();
        // SAFETY: where there are keys, the system saves the whole state, aligned, in this format.
        let (present, register) = unsafe {
            (&mut *state.add(STATE_HEADER).cast::<u64>(), &mut *state.add(self.saved_at).cast())
        };
        let saved = if *present & 1 << STATE_COMPONENT == 0 { 0 } else { *register };
        *register = self.adjusted(saved, is_closed);
        *present |= 1 << STATE_COMPONENT;
    }
}

/// Has this thread's system calls raise `SIGSYS` while `*selector` is 1, but for those made from
/// `exempt`. A call on a closed page would otherwise fail. `None` ends that.
///
/// # Safety
/// The selector must last until then, and never be on a tagged page.
pub unsafe fn divert_system_calls(how: Option<(*const u8, Range<u64>)>) -> bool {
    let (is_on, (selector, exempt)) = (u64::from(how.is_some()), how.unwrap_or_default());
    let bytes = exempt.end - exempt.start;
    // SAFETY: the caller vouches for it.
    unsafe { libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, is_on, exempt.start, bytes, selector) == 0 }
}

/// Whether `range` is ordinary writable memory, away from the thread's control block, which the
/// system itself writes to.
pub(super) fn can_tag(range: &Range<u64>) -> bool {
    let pages = pages::around(range);
    // SAFETY: it only makes a page present, and fails if that cannot be written.
    let is_writable = |page: u64| unsafe {
        libc::madvise(page as _, PAGE_BYTES as usize, libc::MADV_POPULATE_WRITE) == 0
    };
    // SAFETY: it has no arguments.
    let block = unsafe { libc::pthread_self() };
    intersect(&pages, &(block..block + PAGE_BYTES * 3 / 4)).is_none()
        && is_writable(pages.start)
        && is_writable(pages.end - PAGE_BYTES)
}
