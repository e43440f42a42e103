//! Starts Sluice's threads in the application's process, and tells a thread about itself.
//!
//! A signal that is sent to a process goes to any one of its threads that has not blocked it, and
//! the application expects that to be one of its own. A new thread inherits the mask of blocked
//! signals, so the thread that starts it blocks them for that moment.

use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::thread::{Builder, Scope, ScopedJoinHandle, Thread};
use std::time::Duration;
use std::{io, ptr};

use rustix::process::{Resource, getrlimit};

use crate::affinity;

/// A thread of Sluice's ends after it has been idle for this long. So it does not keep alive a
/// process whose own threads have all ended, as after `pthread_exit` from `main`.
pub const IDLE_LIFE: Duration = Duration::from_secs(1);

/// Any of the driver's threads may call the application, whose code expects a C thread's stack.
const STACK_BYTES: usize = 16 << 20;

/// The signals that a thread's own instructions raise. If one were blocked, the system would end
/// the process without calling the application's handler.
const FAULTS: [i32; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];

/// Starts a thread that may run kernels or call the application. It takes none of the application's
/// signals, bar those for its own faults.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let handle = with_signals_blocked(&FAULTS, || builder(name).spawn(unbound(body)))?;
    Ok(handle.thread().clone())
}

/// The same, for a thread that borrows from its caller.
pub fn spawn_scoped<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: &str,
    body: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, T>> {
    with_signals_blocked(&FAULTS, || builder(name).spawn_scoped(scope, unbound(body)))
}

/// Starts a thread for light work that runs none of the application's code. It takes no signal at
/// all, has a small stack, and keeps its starter's affinity.
pub fn spawn_background(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    with_signals_blocked(&[], || Builder::new().name(name.into()).spawn(body)).map(drop)
}

fn builder(name: &str) -> Builder {
    Builder::new().name(name.into()).stack_size(STACK_BYTES)
}

/// A new thread inherits its starter's affinity, which under OpenMP may be a single core. This
/// wraps `body` so that the thread first takes back all the processors that the process had before
/// OpenMP bound it.
fn unbound<T>(body: impl FnOnce() -> T) -> impl FnOnce() -> T {
    || {
        affinity::leave_openmp_place(0);
        body()
    }
}

/// Runs `body` with all signals blocked but the `exceptions`.
pub(crate) fn with_signals_blocked<T>(exceptions: &[i32], body: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are a valid set of signals, and the calls only read and fill the two sets.
    let before = unsafe {
        let (mut blocked, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut blocked);
        for &signal in exceptions {
            libc::sigdelset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
        before
    };
    let result = body();
    // SAFETY: this puts back the mask that was read above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    result
}

/// The system's id of the calling thread, as debuggers and profilers show it.
pub fn id() -> u32 {
    rustix::thread::gettid().as_raw_pid().cast_unsigned()
}

/// How many bytes of stack the caller has left. It is 0 on a stack of the application's own making,
/// such as a coroutine's.
pub fn stack_left() -> usize {
    thread_local!(static STACK: Range<usize> =
        Some(first_stack()).filter(|it| it.contains(&stack_pointer())).unwrap_or_else(stack_bounds));
    let here = stack_pointer();
    STACK.with(|stack| if stack.contains(&here) { here - stack.start } else { 0 })
}

fn stack_pointer() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

/// Addresses that the stack of the process's first thread may use. For that thread [`stack_bounds`]
/// reads the list of all mappings, which takes longer than loading a kernel.
fn first_stack() -> Range<usize> {
    /// Linux maps nothing else this near to the stack's top, whatever the limit was at the start.
    const GAP_BYTES: u64 = 64 << 20;
    /// The program's name lies within this of the top.
    const NAME_BYTES: usize = 8 << 10;
    // SAFETY: the call takes no pointer.
    let name = unsafe { libc::getauxval(libc::AT_EXECFN) } as usize;
    let bytes = getrlimit(Resource::Stack).current.map_or(GAP_BYTES, |limit| limit.min(GAP_BYTES));
    (name + NAME_BYTES).saturating_sub(bytes as usize)..name
}

/// The addresses of the stack that the calling thread began on. Empty if they cannot be found.
pub fn stack_bounds() -> Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if the first call made them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + size
}
