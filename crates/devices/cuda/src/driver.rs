//! Calling NVIDIA's CUDA driver: turning its statuses into errors, and staying out of it while the
//! process exits.
//!
//! Invariant: once the driver has begun to tear itself down, no thread calls it or touches memory
//! that it owns.
//!
//! Calls and such accesses happen only while a [`DriverGuard`] is held, and the live guards are
//! counted. An exit handler, registered after the driver's own and so run before them, refuses new
//! guards and waits for the count to reach zero.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use sluice_device::Error;

use crate::library::{Status, library};

/// Calls a driver function, and turns its status into a `Result` that names it.
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check(
            stringify!($function),
            ($crate::library::library().$function)($($argument),*),
        )
    };
}

/// The same, for a function whose first parameter receives its result.
macro_rules! cuda_get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = std::mem::zeroed();
        $crate::driver::cuda!($function(&raw mut result, $($argument),*)).map(|()| result)
    }};
}
pub(crate) use {cuda, cuda_get};

/// Ends the message of every sticky error, which is how `is_final` recognises one.
pub(crate) const BEYOND_RECOVERY: &str = "CUDA cannot recover until the process ends";

impl Status {
    /// Whether, as `cuda.h` says, all further work fails: after a contained error, an illegal
    /// address, a timeout, an assertion, a bad stack, instruction, alignment, address space or
    /// program counter, a failed launch, leaked tensor memory, or being ended by the MPS server.
    pub fn is_sticky(self) -> bool {
        matches!(self.0, 226 | 700 | 702 | 710 | 714..=719 | 721 | 810)
    }

    /// Whether it is one that a kernel never ends in: a lack of memory, or a clash with the
    /// application's capture of a stream into a graph.
    pub fn is_transient(self) -> bool {
        self == Self::OUT_OF_MEMORY || matches!(self.0, 900..=908)
    }
}

#[inline]
pub(crate) fn check(function: &str, status: Status) -> Result<(), Error> {
    debug_assert!(LIVE_GUARDS.load(SeqCst) > 0, "`{function}` was called with no guard");
    if status == Status::SUCCESS { Ok(()) } else { Err(failure(function, status)) }
}

#[cold]
fn failure(function: &str, status: Status) -> Error {
    if status == Status::OUT_OF_MEMORY {
        return Error::OutOfMemory(format!("the GPU's driver is out of memory in `{function}`"));
    }
    let mut message = format!("`{function}` failed: {}", describe(status));
    if status.is_sticky() {
        message = format!("{message}; {BEYOND_RECOVERY}");
    }
    Error::OutOfResources(message)
}

/// Whether a call that gave this error can never succeed.
pub(crate) fn is_final(error: &Error) -> bool {
    is_exiting() || matches!(error, Error::OutOfResources(it) if it.ends_with(BEYOND_RECOVERY))
}

/// The driver's own words for a status.
pub(crate) fn describe(status: Status) -> String {
    let mut text = ptr::null();
    // SAFETY: the driver stores a pointer to a static string, or null.
    unsafe {
        (library().cuGetErrorString)(status, &raw mut text);
        if text.is_null() {
            return format!("error {}", status.0);
        }
        CStr::from_ptr(text).to_string_lossy().into_owned()
    }
}

static LIVE_GUARDS: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static OWNING_PROCESS: AtomicU32 = AtomicU32::new(0);
thread_local!(static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) });

/// A call that waits for an endless kernel must not keep the process from exiting.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// An exit that takes longer than this may be waiting for a thread that waits for the GPU.
const EXIT_GRACE: Duration = Duration::from_secs(3);

/// Delays the driver's teardown at process exit for as long as it is held, up to [`EXIT_TIMEOUT`].
pub(crate) struct DriverGuard(());

impl DriverGuard {
    /// Fails once the process is exiting.
    pub fn acquire() -> Result<Self, Error> {
        LIVE_GUARDS.fetch_add(1, SeqCst);
        let guard = Self(());
        if is_exiting() {
            return Err(Error::OutOfResources("the process is exiting".into()));
        }
        Ok(guard)
    }
}

impl Drop for DriverGuard {
    fn drop(&mut self) {
        LIVE_GUARDS.fetch_sub(1, SeqCst);
    }
}

pub(crate) fn is_exiting() -> bool {
    IS_EXITING.load(SeqCst)
}

/// Registers the exit handler that refuses new guards. Handlers run in reverse order, so call this
/// after each call in which the driver may have registered its own.
pub(crate) fn precede_exit_handlers() {
    extern "C" fn close() {
        IS_EXITING_THREAD.set(true);
        IS_EXITING.store(true, SeqCst);
        // In a forked child, the threads that hold guards do not exist.
        let is_owner = OWNING_PROCESS.load(SeqCst) == std::process::id();
        let start = Instant::now();
        while is_owner && LIVE_GUARDS.load(SeqCst) > 0 && start.elapsed() < EXIT_TIMEOUT {
            thread::sleep(Duration::from_micros(100));
        }
    }
    OWNING_PROCESS.store(std::process::id(), SeqCst);
    // SAFETY: the library is never unloaded, so `close` outlives the registration.
    unsafe { libc::atexit(close) };
}

/// Holds back the failures that an exit causes. While the process exits, this sleeps for up to
/// `EXIT_GRACE`. The application's other threads and its callbacks would take those failures for
/// real ones, and the process is usually gone in a moment. The wait ends early once the exiting
/// thread itself calls this, since a handler of its own then needs the answer.
///
/// The caller must hold no lock and no guard.
#[inline]
pub(crate) fn wait_out_exit() {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    if !is_exiting() {
        return;
    }
    let start = Instant::now();
    while !IS_EXITING_THREAD.get() && !IS_OVER.load(SeqCst) && start.elapsed() < EXIT_GRACE {
        thread::sleep(Duration::from_millis(1));
    }
    IS_OVER.store(true, SeqCst);
}
