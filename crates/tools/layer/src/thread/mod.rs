//! The record of each thread that Sluice's OpenCL loader layer keeps, and the switch between the
//! program's code and the layer's.
//!
//! Under `sluice check`, a thread is *watched* while it runs the program's code: its system calls,
//! and its accesses to the host memory of unfinished transfers, raise signals that the layer
//! handles (see [`AccessTrap`]). The layer's and the driver's code must not trap, so each way into
//! them *pauses* the watching, and each way out starts it again. A thread is *attached* once its
//! signal mask and alternate stack have been set up for those signals.

mod access_trap;
mod handler;
pub mod registry;
pub mod stacks;
mod status;

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use access_trap::{AccessTrap, start_traps, stop_traps};
use stacks::Stacks;
pub use status::Side;
use status::{State, Status};

use crate::call_site::{CallSite, RecentSites};
use crate::linux::locals::locals;
use crate::linux::process;
use crate::linux::signals::actions;
use crate::output;
use crate::watch;

/// A signal, or another thread's new transfer, may undo what a thread has done to get ready for
/// watching. It tries this many times.
const ATTEMPTS: usize = 4;

/// One thread's record. Only that thread and its signal handlers use it.
pub struct Thread {
    id: Cell<u32>,
    /// The part that other threads may read.
    status: Arc<Status>,
    /// Whether it is under `sluice check`.
    is_checked: bool,
    /// The id by which Sluice's driver is to refer to the command that this thread is enqueueing.
    pub launch: Cell<u64>,
    pub stacks: Rc<Stacks>,
    access_trap: AccessTrap,
    /// A cache of the call stacks from which it last called the layer.
    recent_sites: RecentSites,
    /// Whether one of the program's signal handlers has interrupted the layer or the driver. If the
    /// handler has not returned, their locks may still be held.
    is_interrupted: Cell<bool>,
}

impl Thread {
    /// The calling thread's record, which is made on first use and lasts until the thread has
    /// ended.
    pub fn current() -> &'static Self {
        match Self::if_known() {
            Some(thread) => thread,
            None => Self::begin(Side::Program),
        }
    }

    /// The calling thread's record, if it has one. This is async-signal-safe.
    pub fn if_known() -> Option<&'static Self> {
        // SAFETY: the variable holds null, or a box that only this thread's end frees.
        unsafe { locals().thread.load(Relaxed).cast::<Self>().as_ref() }
    }

    /// Makes the record of a thread that has none.
    #[cold]
    pub fn begin(side: Side) -> &'static Self {
        static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
        let (status, stacks) = (Arc::<Status>::default(), Rc::<Stacks>::default());
        status.set_side(side);
        let thread = Box::leak(Box::new(Self {
            id: Cell::new(0),
            access_trap: AccessTrap::new(status.clone(), stacks.clone()),
            status,
            is_checked: output::is_checking(),
            launch: Cell::new(0),
            stacks,
            recent_sites: RecentSites::default(),
            is_interrupted: Cell::new(false),
        }));
        thread.register();
        // SAFETY: the key's destructor takes such a box.
        unsafe {
            libc::pthread_setspecific(*KEY.get_or_init(new_key), (&raw const *thread).cast());
        }
        locals().thread.store((&raw mut *thread).cast(), Relaxed);
        thread
    }

    /// Records the thread's id, and lists it for other threads. A forked child does so again.
    fn register(&self) {
        // SAFETY: it has no arguments.
        self.id.set(unsafe { libc::gettid() } as u32);
        registry::add(self.id(), self.status.clone());
    }

    /// The kernel's id for the thread.
    pub fn id(&self) -> u32 {
        self.id.get()
    }

    /// Where the program called the layer from. No lock may be held.
    pub fn site(&self) -> CallSite {
        CallSite::of_call(&self.recent_sites, self.stacks.entered_at())
    }

    /// Whose code the thread is running: the program's, or the driver's and the layer's.
    pub fn side(&self) -> Side {
        self.status.side()
    }

    /// Records whose code the thread is running, and returns the previous value.
    pub fn set_side(&self, side: Side) -> Side {
        self.status.set_side(side)
    }

    /// Whether it may be in a signal handler, with the layer's locks held below that.
    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.get()
    }

    /// Whether the layer sees the system calls that it makes.
    pub fn is_watched(&self) -> bool {
        self.status.state().is_active()
    }

    /// Runs `body` as one of the program's calls into OpenCL, with the watching paused. `body` is
    /// given the thread's record, and whose code made the call.
    #[inline(always)]
    pub fn call_driver<R>(body: impl FnOnce(&'static Self, Side) -> R) -> R {
        stop_traps();
        let thread = Self::current();
        let (caller, status) = (thread.side(), &*thread.status);
        let result = thread.while_paused(|| {
            thread.access_trap.begin_call();
            let result = body(thread, caller);
            thread.access_trap.reset_trap_count();
            result
        });
        if thread.prepare_to_watch() {
            start_traps(status);
        }
        result
    }

    /// Runs `body`, a callback of the program's that the driver has invoked, and watches it.
    pub fn call_program<R>(&self, body: impl FnOnce() -> R) -> R {
        let before = self.set_side(Side::Driver);
        self.access_trap.pause();
        self.access_trap.begin_callback();
        self.set_side(Side::Callback);
        self.start_watching();
        let result = body();
        self.set_side(Side::Driver);
        self.access_trap.pause();
        self.access_trap.reset_trap_count();
        self.set_side(before);
        self.start_watching();
        result
    }

    /// The program calls a function of the C library that may wait, and uses none of its data.
    pub fn enter_library(&self) {
        self.access_trap.enter_library();
    }

    /// The function for which [`enter_library`](Self::enter_library) was called has returned.
    pub fn leave_library(&self) {
        if self.is_watched() {
            self.access_trap.leave_library();
        }
    }

    /// Runs a little of the layer's own code, and then goes on watching as before.
    pub fn run_unwatched<R>(&self, body: impl FnOnce() -> R) -> R {
        stop_traps();
        let result = self.while_paused(body);
        self.start_watching();
        result
    }

    /// Runs `body` as the layer's code, on a stack with room for it. It leaves the watching paused.
    fn while_paused<R>(&self, body: impl FnOnce() -> R) -> R {
        // In this order, a signal handler that comes in between cannot start the watching again.
        let before = self.set_side(Side::Driver);
        if !before.is_programs() && self.is_watched() {
            // It is in a handler, and will not be watching when that returns.
            self.access_trap.pause();
            self.access_trap.detach();
        }
        self.access_trap.pause();
        let result = if self.is_checked { self.stacks.with_room(body) } else { body() };
        self.is_interrupted.set(false);
        self.set_side(before);
        result
    }

    /// Sets up a thread that is running the layer's code for traps, and puts the layer's signal
    /// handler in front of the program's. Returns whether it could.
    pub fn attach(&self) -> bool {
        self.status.state().is_attached()
            || self.access_trap.attach(self.id(), handler::entry as *const () as u64)
    }

    /// Gives the thread the program's own signal mask and alternate stack, for a new thread or
    /// process to inherit. It must [`start_watching`](Self::start_watching) before the program's
    /// code goes on.
    pub fn detach(&self) {
        self.while_paused(|| self.access_trap.detach());
    }

    /// Starts to watch, if it is running the program's code and is not watching yet.
    pub fn start_watching(&self) {
        if self.prepare_to_watch() {
            start_traps(&self.status);
        }
    }

    /// Does all of [`start_watching`](Self::start_watching) except the last step, which is to turn
    /// the processor's traps on. Returns whether the caller must do that.
    fn prepare_to_watch(&self) -> bool {
        if !self.is_checked || !self.side().is_programs() || self.is_watched() {
            return false;
        }
        for _ in 0..ATTEMPTS {
            if !self.status.state().is_attached() && !AccessTrap::is_needed() {
                self.access_trap.mark_unwatched();
                return false;
            }
            let next = self.while_paused(|| self.attach().then(|| self.access_trap.choose_state()));
            match next {
                Some(state) if self.access_trap.resume(state) => return state == State::Watching,
                Some(_) => {}
                None => break,
            }
        }
        self.while_paused(|| {
            self.access_trap.detach();
            self.access_trap.mark_unwatched();
            // This tells the user that the thread's accesses may go unchecked.
            watch::report_gap(watch::THREAD_UNWATCHED);
        });
        false
    }
}

/// Makes the `pthread` key whose destructor frees a thread's record, and registers a handler for
/// forks. That runs after the one which gives the child its own registry, the list of the process's
/// threads.
fn new_key() -> libc::pthread_key_t {
    unsafe extern "C" fn ended(thread: *mut c_void) {
        // SAFETY: it is the box that `begin` made, and the key no longer holds it.
        let thread = unsafe { Box::<Thread>::from_raw(thread.cast()) };
        thread.set_side(Side::Background);
        thread.access_trap.pause();
        thread.access_trap.thread_ending(thread.id());
        registry::remove(thread.id());
        locals().thread.store(std::ptr::null_mut(), Relaxed);
    }
    extern "C" fn forked() {
        actions::forked();
        registry::forked();
        if let Some(thread) = Thread::if_known() {
            thread.register();
        }
    }
    process::follow_forks();
    let mut key = 0;
    // SAFETY: they fill `key`, and register handlers that last as long as the process.
    unsafe {
        libc::pthread_key_create(&mut key, Some(ended));
        libc::pthread_atfork(None, None, Some(forked));
    }
    key
}
