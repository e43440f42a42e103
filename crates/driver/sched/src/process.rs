//! Sluice's threads in the application's process: starting them, and putting them to sleep.

use std::sync::atomic::AtomicU32;
use std::time::Duration;
use std::{fs, io, mem, ptr, thread};

/// A thread of Sluice's ends after it has slept for this long. So it does not keep alive a process
/// whose own threads have all ended, as after `pthread_exit` from `main`.
pub const IDLE_LIFE: Duration = Duration::from_secs(1);

/// Starts a thread that takes none of the application's signals, bar those for its own faults.
/// Any of them may call the application, whose code expects a C thread's stack.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<thread::Thread> {
    launch(name, |builder| builder.spawn(unbound(body))).map(|handle| handle.thread().clone())
}

/// The same, for a thread that borrows from its caller.
pub fn spawn_scoped<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    name: &str,
    body: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<thread::ScopedJoinHandle<'scope, T>> {
    launch(name, |builder| builder.spawn_scoped(scope, unbound(body)))
}

/// A new thread inherits its starter's binding, which under OpenMP is a single core.
fn unbound<T>(body: impl FnOnce() -> T) -> impl FnOnce() -> T {
    || {
        sluice_mpi::leave_openmp_place(0);
        body()
    }
}

fn launch<T>(name: &str, spawn: impl FnOnce(thread::Builder) -> T) -> T {
    const STACK_BYTES: usize = 16 << 20;
    const FAULTS: [i32; 5] =
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];

    // SAFETY: both sets are plain data, filled in by the calls.
    let before = unsafe {
        let (mut blocked, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in FAULTS {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
        before
    };
    let spawned = spawn(thread::Builder::new().name(name.into()).stack_size(STACK_BYTES));
    // SAFETY: this puts back the mask that was read above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    spawned
}

/// Whether the process lives on without its first thread, which Linux then shows as a zombie.
pub(crate) fn has_main_thread_ended() -> bool {
    // The state follows the command's name, which is in brackets and may hold any bytes.
    let stat = fs::read("/proc/self/stat").unwrap_or_default();
    stat.rsplit(|&byte| byte == b')').next().is_some_and(|fields| fields.starts_with(b" Z"))
}

/// Sleeps if `word` is `value`, until [`wake_all`], a signal or the `limit`.
pub(crate) fn sleep_while(word: &AtomicU32, value: u32, limit: Option<Duration>) {
    let limit = limit.map(|limit| libc::timespec {
        tv_sec: limit.as_secs() as i64,
        tv_nsec: limit.subsec_nanos().into(),
    });
    futex(word, libc::FUTEX_WAIT, value, limit.as_ref());
}

/// Wakes the threads that sleep on `word`.
pub(crate) fn wake_all(word: &AtomicU32) {
    futex(word, libc::FUTEX_WAKE, i32::MAX as u32, None);
}

fn futex(word: &AtomicU32, operation: i32, value: u32, limit: Option<&libc::timespec>) {
    let (operation, limit) =
        (operation | libc::FUTEX_PRIVATE_FLAG, limit.map_or(ptr::null(), ptr::from_ref));
    // SAFETY: waiting and waking only read the word and the limit.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, limit) };
}
