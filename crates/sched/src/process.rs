//! Being a guest in the application's process: starting threads, and being forked.
//!
//! A forked child has none of Sluice's threads. So whatever counts on them is kept in a
//! [`PerProcess`], and the child makes its own.

use std::marker::PhantomData;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::{io, mem, ptr, thread};

/// Tells a process from those that it was forked from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u32);

static FORKS: AtomicU32 = AtomicU32::new(0);

impl Process {
    /// This one. It costs one load.
    pub fn current() -> Self {
        Self(FORKS.load(Ordering::Relaxed))
    }
}

fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler touches only a static.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

/// A value that is made when it is first needed in each process, and never dropped.
pub struct PerProcess<T: 'static>(AtomicPtr<(Process, T)>, PhantomData<&'static T>);

impl<T> PerProcess<T> {
    /// Holds nothing yet.
    pub const fn empty() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// This process's value. Threads that race may each call `make`, but all get the same one.
    #[inline]
    pub fn get(&self, make: impl Fn() -> T) -> &'static T {
        loop {
            let held = self.0.load(Ordering::Acquire);
            // SAFETY: it is null, or was leaked below.
            if let Some((owner, value)) = unsafe { held.as_ref() }
                && *owner == Process::current()
            {
                return value;
            }
            count_forks();
            let made = Box::into_raw(Box::new((Process::current(), make())));
            let _ = self.0.compare_exchange(held, made, Ordering::Release, Ordering::Relaxed);
        }
    }
}

/// Starts a thread that takes none of the application's signals, bar those for its own faults.
/// Any of them may call the application, whose code expects a C thread's stack.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<thread::Thread> {
    const STACK_BYTES: usize = 16 << 20;
    const FAULTS: [i32; 5] =
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];

    count_forks();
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
    let spawned = thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(body);
    // SAFETY: this puts back the mask that was read above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    spawned.map(|handle| handle.thread().clone())
}
