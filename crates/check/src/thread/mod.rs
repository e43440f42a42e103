//! What the layer knows about each thread.
//!
//! It is kept under a `pthread` key, since reaching a library's thread-local variable may call
//! `free`, and both signal handlers and the layer's own `free` need it.

pub mod background;
pub mod census;
mod sight;
pub mod signals;

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use sight::Sight;
use signals::Trap;

use crate::host::process::PerProcess;
use crate::host::site::{RecentSites, Site};
use crate::{Map, lock};

/// Whose code a thread is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The program's.
    Program,
    /// The program's, called by the driver.
    Callback,
    /// The driver's or the layer's, called by the program.
    Driver,
    /// The driver's or the layer's, on a thread of their own.
    Background,
}

impl Side {
    const ALL: [Self; 4] = [Self::Program, Self::Callback, Self::Driver, Self::Background];

    pub fn is_programs(self) -> bool {
        matches!(self, Self::Program | Self::Callback)
    }
}

/// Each thread's [`Side`], by its id.
static SIDES: PerProcess<Mutex<Map<u32, Arc<AtomicU8>>>> = PerProcess::new();
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

#[derive(Default)]
pub struct Thread {
    id: Cell<u32>,
    side: Arc<AtomicU8>,
    /// What Sluice is to call the launch that this thread is enqueueing.
    pub launch: Cell<u64>,
    pub sight: Sight,
    recent_sites: RecentSites,
}

impl Thread {
    /// The calling thread's, which lasts until that thread has ended.
    pub fn current() -> &'static Self {
        Self::if_known().unwrap_or_else(|| {
            let thread = Box::leak(Box::<Self>::default());
            thread.register();
            // SAFETY: the key's destructor takes such a box.
            unsafe {
                libc::pthread_setspecific(*KEY.get_or_init(new_key), (&raw const *thread).cast())
            };
            thread
        })
    }

    pub fn if_known() -> Option<&'static Self> {
        // SAFETY: the key holds null, or a box that only this thread's end frees.
        unsafe { libc::pthread_getspecific(*KEY.get()?).cast::<Self>().as_ref() }
    }

    /// Gives it its id, as again in a forked child.
    fn register(&self) {
        // SAFETY: it has no arguments.
        self.id.set(unsafe { libc::gettid() } as u32);
        lock(SIDES.get()).insert(self.id(), self.side.clone());
    }

    /// The system's id for it.
    pub fn id(&self) -> u32 {
        self.id.get()
    }

    /// Where the program called the layer from. No lock may be held.
    pub fn site(&self) -> Site {
        Site::of_call(&self.recent_sites)
    }

    pub fn side(&self) -> Side {
        Side::ALL[usize::from(self.side.load(Ordering::Relaxed))]
    }

    /// The side of any thread of the process.
    fn side_of(id: u32) -> Side {
        let side = lock(SIDES.get()).get(&id).map(|side| side.load(Ordering::Relaxed));
        side.map_or(Side::Program, |side| Side::ALL[usize::from(side)])
    }

    /// Returns the side that it was on.
    pub fn set_side(&self, side: Side) -> Side {
        let before = self.side();
        self.side.store(side as u8, Ordering::Relaxed);
        before
    }

    /// Runs `body` as code of `side`. Only the program's code is watched.
    pub fn visit<R>(&self, side: Side, body: impl FnOnce() -> R) -> R {
        let before = self.cross_to(side);
        let result = body();
        self.cross_to(before);
        result
    }

    fn cross_to(&self, side: Side) -> Side {
        self.sight.stop();
        self.sight.renew();
        let before = self.set_side(side);
        self.look();
        before
    }

    /// Starts to watch, if it is running the program's code and is not watching yet.
    pub fn look(&self) {
        if self.side().is_programs()
            && self.sight.should_look()
            && self.aside(|| self.sight.get_ready())
        {
            self.sight.resume();
        }
    }

    /// Runs a little of the layer's own code, and then goes on watching as before.
    pub fn aside<R>(&self, body: impl FnOnce() -> R) -> R {
        let was_watching = self.sight.pause();
        let before = self.set_side(Side::Driver);
        let result = body();
        self.set_side(before);
        if was_watching {
            self.sight.resume();
        }
        result
    }

    /// Deals with one of the layer's traps, in the signal handler.
    fn trapped(trap: Trap, context: &mut libc::ucontext_t) {
        let Some(thread) = Self::if_known() else {
            // The thread is ending, and its own record may be about to stop it.
            return Sight::default().handle(trap, context);
        };
        let side = thread.set_side(Side::Driver);
        thread.sight.handle(trap, context);
        thread.set_side(side);
    }
}

/// It must come after the first use of [`SIDES`], whose handler for forks must run first.
fn new_key() -> libc::pthread_key_t {
    unsafe extern "C" fn ended(thread: *mut c_void) {
        // SAFETY: it is the box that `current` made, and the key no longer holds it.
        let thread = unsafe { Box::<Thread>::from_raw(thread.cast()) };
        thread.sight.stop();
        lock(SIDES.get()).remove(&thread.id());
    }
    extern "C" fn forked() {
        Thread::if_known().inspect(|thread| thread.register());
    }
    let mut key = 0;
    // SAFETY: they fill `key`, and register handlers that last as long as the process.
    unsafe {
        libc::pthread_key_create(&mut key, Some(ended));
        libc::pthread_atfork(None, None, Some(forked));
    }
    key
}
